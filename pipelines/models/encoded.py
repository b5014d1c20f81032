"""A library's classifier together with the encoding it needs, so that any two can share a vote."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pipelines.columns import (
    Constraints,
    Estimator,
    Indicators,
    Levels,
    Matrix,
    bounded_log_odds,
    levels_of,
)
from pipelines.models.base import LogOddsClassifier, bounded
from pipelines.models.laplace import ridge_root
from pipelines.preparation.base import values_of
from pipelines.preparation.binning import Binner
from pipelines.preparation.scaling import Scaler
from pipelines.preparation.strata import strata
from pipelines.preparation.weights import effective_weights, fit_weighted, numbered_groups
from schemas.arrays import Floats, Ints

CATEGORY_DRAWS = 16

MonotoneSettings: TypeAlias = Callable[[list[int]], dict[str, object]]


def _margin(estimator: Estimator, design: Floats) -> Floats:
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(design), dtype=np.float64)
    return bounded_log_odds(estimator.predict_proba(design)[:, 1].astype(np.float64))


@dataclass(eq=False, repr=False)
class OnScaled(LogOddsClassifier):
    """A classifier on scaled numbers and indicators. A linear one obeys the fields' directions.

    `writer` names the function that writes the fitted classifier as ONNX operators. For ridge
    logistic regression, `slope_errors_` is the root of the coefficients' covariance.
    """

    estimator: Estimator
    levels: Levels = None
    scaler: str = "standard"
    constraints: Constraints | None = None
    writer: str | None = None

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        values, y = values_of(X), np.asarray(y)
        self.levels_ = levels_of(X, self.levels)
        self.scaler_ = Scaler(self.scaler, values, self.levels_)
        design = self.scaler_(values)

        def fitted(columns: Floats) -> Estimator:
            # Iteration limits are budgets: what they cost shows in the held-out log loss.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return fit_weighted(clone(self.estimator), columns, y, sample_weight, groups)

        self.estimator_ = fitted(design)
        if self.constraints and hasattr(self.estimator_, "coef_"):
            columns = self.scaler_.columns_
            signs = self.constraints.signs(X)[columns.owners]
            # Maps the refitted coefficients to the columns: a 0 for none, and one for several.
            shared = np.eye(len(signs))
            while _merge_worst(shared, self.estimator_.coef_[0], signs, columns):
                self.estimator_ = fitted(design @ shared)
                self.estimator_.coef_ = self.estimator_.coef_ @ shared.T
        self.slope_errors_ = None
        if isinstance(linear := self.estimator_, LogisticRegression) and not linear.l1_ratio:
            log_odds = design @ linear.coef_[0] + linear.intercept_
            rows = effective_weights(y, sample_weight), numbered_groups(groups, len(y))
            self.slope_errors_ = ridge_root(design, log_odds, y, *rows, max(1 / linear.C, 1e-6))
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return _margin(self.estimator_, self.scaler_(values_of(X)))


def _merge_worst(shared: Floats, slopes: Floats, signs: Ints, columns: Indicators) -> bool:
    """Levels the step that goes most against its direction, and says whether there was one.

    A number or a flag loses its slope. A category's value shares the slope of the one before.
    """
    steps = np.where(columns.nominal, np.diff(slopes, prepend=0) * (columns.codes > 0), slopes)
    worst = int(np.argmin(signs * steps))
    if signs[worst] * steps[worst] >= 0:
        return False
    own = shared[worst].argmax()
    if columns.nominal[worst]:
        shared[:, shared[worst - 1].argmax()] += shared[:, own]
    shared[:, own] = 0
    return True


@dataclass(eq=False, repr=False)
class OnRanks(LogOddsClassifier):
    """A classifier made of trees.

    A tree must send a missing category down one branch, which is usually the commonest value's.
    So it is imputed several times, in the training proportions, and the log-odds are averaged.

    `writer` names the function that reads the fitted trees, and `monotone` turns each column's
    direction into the classifier's settings.
    """

    estimator: Estimator
    levels: Levels = None
    random_state: int = 0
    constraints: Constraints | None = None
    writer: str | None = None
    monotone: MonotoneSettings | None = None

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        values, rng = values_of(X), np.random.default_rng(self.random_state)
        self.levels_ = levels_of(X, self.levels)
        self.draws_ = rng.permuted(strata(values, self.levels_, CATEGORY_DRAWS), axis=0)
        drawn = self.draws_[rng.integers(CATEGORY_DRAWS, size=len(values))]
        values = np.where(np.isnan(values), drawn, values)
        signs = (self.constraints or Constraints()).signs(X) * bool(self.monotone)
        # A category with a direction has an order, so it stays one column.
        self.binner_ = Binner(values, np.where(signs, 0, self.levels_))
        estimator = clone(self.estimator)
        if self.monotone and signs.any():
            estimator.set_params(**self.monotone(signs[self.binner_.columns_.owners].tolist()))
        ranks = self.binner_(values)
        self.estimator_ = fit_weighted(estimator, ranks, np.asarray(y), sample_weight, groups)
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
