"""Oversampling of the rarer outcome, which a pipeline applies in `fit` only."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin

from pipelines.columns import Levels, Matrix, levels_of
from pipelines.preparation.base import values_of
from pipelines.preparation.scaling import Scaler
from schemas.arrays import Ints

SAMPLERS = ("none", "smote", "adasyn", "random")
NEIGHBOURS = 5


@dataclass(eq=False, repr=False)
class Oversampler(BaseEstimator):
    """Adds rows of the rarer outcome, after the real ones, until the two are about level.

    SMOTE and ADASYN interpolate between neighbours in standardised space. A new row then takes its
    flags, categories, gaps, weight and group from the nearest real patient of its outcome. So no
    category is fractional, and a later split keeps the row beside the patient it resembles.
    """

    method: str = "smote"
    levels: Levels = None
    random_state: int = 0

    def resample(self, X: Matrix, y: Ints) -> tuple[pd.DataFrame, Ints]:
        """The longer table, and for each of its rows the real row that it is or takes after."""
        frame, real = pd.DataFrame(X), np.arange(len(y))
        counts = np.bincount(y, minlength=2)
        if counts[0] == counts[1]:
            return frame, real
        rare = np.flatnonzero(y == counts.argmin())
        if self.method == "random" or len(rare) == 1:
            sources = oversample("random", real[:, None], y, self.random_state)[0][:, 0]
            return frame.iloc[sources], sources

        values, levels = values_of(X), levels_of(X, self.levels)
        scaler = Scaler("standard", values, levels)
        design, neighbours = scaler(values), min(NEIGHBOURS, len(rare) - 1)
        new = oversample(self.method, design, y, self.random_state, neighbours)[0][len(y) :]
        donors = rare[pairwise_distances_argmin(new, design[rare])]
        inherited = (levels > 0) | np.isnan(values[donors])
        added = np.where(inherited, values[donors], scaler.numbers(new))
        table = pd.DataFrame(np.vstack([values, added]), columns=frame.columns)
        return table, np.concatenate([real, donors])

    def transform(self, X: Matrix) -> Matrix:
        """Patients who are being scored pass through unchanged."""
        return X


def oversample(
    method: str, X: Matrix, y: Ints, seed: int, neighbours: int = NEIGHBOURS
) -> tuple[Matrix, Ints]:
    """The rows and outcomes that imbalanced-learn's sampler of this name gives, real ones first."""
    from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler

    if method == "random":
        sampler = RandomOverSampler(random_state=seed)
    else:
        sampler = SMOTE(k_neighbors=neighbours, random_state=seed)
    if method == "adasyn":
        # ADASYN refuses outcomes that are nearly level or do not touch. It then has no hard
        # patients to favour, which is SMOTE.
        with suppress(RuntimeError, ValueError):
            return tuple(ADASYN(n_neighbors=neighbours, random_state=seed).fit_resample(X, y))
    return tuple(sampler.fit_resample(X, y))
