"""Fill in numbers that were not measured.

Flags and categories stay missing here. Any single value for them would usually be the commonest,
which reads "not measured" as "normal", so each encoding averages over their values instead.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge

from pipelines.preparation.base import ValueStep, rounded_quantile
from pipelines.preparation.scaling import Scaler
from schemas.arrays import Floats

CHAIN_ROUNDS = 4


class MedianImputer(ValueStep):
    """Gives a missing number the training median, rounded."""

    def _learn(self, values: Floats) -> None:
        medians = [rounded_quantile(column, 0.5) for column in values.T]
        self.fills_ = np.where(self.levels_ > 0, np.nan, medians)

    def _apply(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.fills_, values)


class ChainedImputer(ValueStep):
    """Chained equations (MICE): each number in turn is predicted from all other fields.

    The chain runs on standardised columns, and gives the prediction itself rather than a random
    draw around it, so that one patient always gets one answer.
    """

    def _learn(self, values: Floats) -> None:
        self.scaler_ = Scaler("standard", values, self.levels_)
        # A row that lacks every number gives each number an equation, even those that are complete
        # in this table. It is never a regression's target, so it changes none of them.
        blank = np.full((1, values.shape[1]), np.nan)
        self.chain_ = IterativeImputer(
            Ridge(), max_iter=CHAIN_ROUNDS, tol=0, skip_complete=True, keep_empty_features=True
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.chain_.fit(self._design(np.vstack([values, blank])))

    def _design(self, values: Floats) -> Floats:
        lacking = np.isnan(values) & (self.levels_ == 0)
        return np.where(lacking[:, self.scaler_.columns_.owners], np.nan, self.scaler_(values))

    def _apply(self, values: Floats) -> Floats:
        lacking = np.isnan(values) & (self.levels_ == 0)
        rows = lacking.any(axis=1)
        filled = values.copy()
        if rows.any():
            design = self.chain_.transform(self._design(values[rows]))
            filled[rows] = np.where(lacking[rows], self.scaler_.numbers(design), values[rows])
        return filled
