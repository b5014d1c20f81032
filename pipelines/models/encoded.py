"""A library's classifier together with the encoding it needs, so that any two can share a vote."""

import warnings
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from pipelines.columns import Estimator, Levels, Matrix, bounded_log_odds, groups_of, levels_of
from pipelines.models.base import LogOddsClassifier, bounded
from pipelines.preparation.base import values_of
from pipelines.preparation.binning import Binner
from pipelines.preparation.scaling import Scaler
from pipelines.preparation.strata import strata
from schemas.arrays import Floats, Ints

CATEGORY_DRAWS = 16


def _margin(estimator: Estimator, design: Floats) -> Floats:
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(design), dtype=np.float64)
    return bounded_log_odds(estimator.predict_proba(design)[:, 1].astype(np.float64))


class OnScaled(LogOddsClassifier):
    """A classifier on scaled numbers and indicators."""

    def __init__(self, estimator: Estimator, levels: Levels = None, scaler: str = "standard"):
        self.estimator = estimator
        self.levels = levels
        self.scaler = scaler

    def fit(self, X: Matrix, y: Ints) -> Self:
        values = values_of(X)
        self.levels_ = levels_of(X, self.levels)
        self.scaler_ = Scaler(self.scaler).fit(values, self.levels_)
        # The index carries the groups to models that hold out patients for early stopping.
        design = pd.DataFrame(self.scaler_(values), groups_of(X))
        # Iteration limits are budgets: what they cost shows in the held-out log loss.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator_ = clone(self.estimator).fit(design, np.asarray(y))
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return _margin(self.estimator_, self.scaler_(values_of(X)))


class OnRanks(LogOddsClassifier):
    """A classifier made of trees.

    A tree must send a missing category down one branch, which is usually the commonest value's.
    So it is imputed several times, in the training proportions, and the log-odds are averaged.
    """

    def __init__(self, estimator: Estimator, levels: Levels = None, random_state: int = 0):
        self.estimator = estimator
        self.levels = levels
        self.random_state = random_state

    def fit(self, X: Matrix, y: Ints) -> Self:
        values, rng = values_of(X), np.random.default_rng(self.random_state)
        self.levels_ = levels_of(X, self.levels)
        self.draws_ = rng.permuted(strata(values, self.levels_, CATEGORY_DRAWS), axis=0)
        drawn = self.draws_[rng.integers(CATEGORY_DRAWS, size=len(values))]
        values = np.where(np.isnan(values), drawn, values)
        self.binner_ = Binner().fit(values, self.levels_)
        self.estimator_ = clone(self.estimator).fit(self.binner_(values), np.asarray(y))
        return self

    def decision_function(self, X: Matrix) -> Floats:
        values = values_of(X)
        gaps = np.isnan(values).any(axis=1)
        partial = values[gaps, None]
        completed = np.where(np.isnan(partial), self.draws_, partial).reshape(-1, values.shape[1])
        ranks = self.binner_(np.vstack([values[~gaps], completed]))
        whole, drawn = np.split(
            bounded(_margin(self.estimator_, ranks)), [len(values) - len(partial)]
        )
        log_odds = np.empty(len(values))
        log_odds[~gaps], log_odds[gaps] = whole, drawn.reshape(-1, CATEGORY_DRAWS).mean(axis=1)
        return log_odds
