"""Oversampling of the rarer outcome, which a pipeline applies in `fit` only."""

from contextlib import suppress

import numpy as np
import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin

from pipelines.columns import Levels, Matrix, levels_of
from pipelines.preparation.base import values_of
from pipelines.preparation.scaling import Scaler
from schemas.arrays import Floats, Ints

SAMPLERS = ("none", "smote", "adasyn", "random")
NEIGHBOURS = 5


class Oversampler(BaseEstimator):
    """Adds rows of the rarer outcome, after the real ones, until the two are about level.

    SMOTE and ADASYN interpolate between neighbours in standardised space. A new row then takes its
    flags, categories, gaps and group from the nearest real patient of its outcome. So no category
    is fractional, and a later split by group keeps the row beside the patient it resembles.
    """

    def __init__(self, method: str = "smote", levels: Levels = None, random_state: int = 0) -> None:
        self.method = method
        self.levels = levels
        self.random_state = random_state

    def fit_resample(self, X: Matrix, y: Ints) -> tuple[pd.DataFrame, Ints]:
        frame, y = pd.DataFrame(X), np.asarray(y)
        counts = np.bincount(y, minlength=2)
        if counts[0] == counts[1]:
            return frame, y
        rare = np.flatnonzero(y == counts.argmin())
        if self.method == "random" or len(rare) == 1:
            sampler = RandomOverSampler(random_state=self.random_state)
            sampler.fit_resample(y[:, None], y)
            return frame.iloc[sampler.sample_indices_], y[sampler.sample_indices_]

        values, levels = values_of(X), levels_of(X, self.levels)
        scaler = Scaler("standard").fit(values, levels)
        design = scaler(values)
        new = self._interpolate(design, y, min(NEIGHBOURS, len(rare) - 1))[len(y) :]
        donors = rare[pairwise_distances_argmin(new, design[rare])]
        inherited = (levels > 0) | np.isnan(values[donors])
        rows = np.where(inherited, values[donors], scaler.numbers(new))
        added = pd.DataFrame(rows, frame.index[donors], frame.columns)
        return pd.concat([frame, added]), np.concatenate([y, y[donors]])

    def _interpolate(self, design: Floats, y: Ints, neighbours: int) -> Floats:
        sampler = SMOTE(k_neighbors=neighbours, random_state=self.random_state)
        if self.method == "adasyn":
            adaptive = ADASYN(n_neighbors=neighbours, random_state=self.random_state)
            # ADASYN refuses outcomes that are nearly level or do not touch. It then has no hard
            # patients to favour, which is SMOTE.
            with suppress(RuntimeError, ValueError):
                return np.asarray(adaptive.fit_resample(design, y)[0])
        return np.asarray(sampler.fit_resample(design, y)[0])
