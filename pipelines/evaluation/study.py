"""The patients and settings that every fit of one search shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline

from pipelines.candidate import Candidate, build_pipeline
from pipelines.columns import Estimator, Levels, groups_of
from pipelines.models import model_named
from schemas.arrays import Ints, Mask
from scoring.statistics.resampling import assign_folds

N_FOLDS = 5
# Above this many rows, selection and comparison use a subsample, and the estimate one holdout.
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Study:
    X: pd.DataFrame
    y: Ints
    levels: Levels
    max_features: int | None
    seed: int

    @cached_property
    def groups(self) -> Ints:
        return groups_of(self.X)

    @cached_property
    def folds(self) -> Ints:
        return assign_folds(self.y, self.groups, N_FOLDS, self.seed)

    @property
    def is_large(self) -> bool:
        return len(self.y) > SAMPLE_ROWS

    @cached_property
    def sampled(self) -> Mask:
        """The rows on which fields are selected and candidates compared: whole groups."""
        if not self.is_large:
            return np.ones(len(self.y), dtype=bool)
        slots = 10_000
        slot = assign_folds(self.y, self.groups, slots, self.seed + 1)
        # Evenly spaced slots keep the event rate.
        kept = np.linspace(0, slots, slots * SAMPLE_ROWS // len(self.y), endpoint=False)
        return np.isin(slot, kept.astype(np.intp))

    def sampled_rows_outside(self, folds: Sequence[int]) -> Ints:
        return np.flatnonzero(~np.isin(self.folds, folds) & self.sampled)

    def sampled_rows_in(self, folds: Sequence[int]) -> Ints:
        return np.flatnonzero(np.isin(self.folds, folds) & self.sampled)

    def select(self, candidate: Candidate, rows: Ints) -> Estimator:
        rows = rows[self.sampled[rows]]
        return self._build(candidate)["select"].fit(self.X.iloc[rows], self.y[rows])

    def fit(self, candidate: Candidate, rows: Ints, selector: Estimator = None) -> Pipeline:
        """`selector`, when given, is the candidate's own, already fitted on the same rows."""
        if selector is None:
            selector = self.select(candidate, rows)
        selected = selector.transform(self.X).iloc[rows]
        rest = self._build(candidate)[1:].fit(selected, self.y[rows])
        return Pipeline([("select", selector), *rest.steps])

    def _build(self, candidate: Candidate) -> Pipeline:
        return build_pipeline(candidate, self.levels, self.max_features, self.seed)


def features_of(pipeline: Pipeline) -> list[str]:
    return [str(name) for name in pipeline["select"].get_feature_names_out()]


def is_costly(candidate: Candidate) -> bool:
    """Whether one fit trains a neural network, or dozens of models."""
    is_deep = "deep" in (model_named(candidate.model).extra or "")
    return is_deep or candidate.tuner != "none" or candidate.fitness is not None
