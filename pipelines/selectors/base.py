"""What every selector shares: validation, the size limit, and tables in and out."""

from abc import abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted, validate_data

from pipelines.columns import Levels, Matrix, groups_of, levels_of
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError


class FieldSelector(SelectorMixin, BaseEstimator):
    """Keeps at most `max_features` clinical fields, and never a constant or empty one.

    A subclass writes `_choose`. After `fit`, `support_` marks the kept columns and `usable_` those
    that could have been kept.
    """

    comparison_only = False

    def __init__(
        self, max_features: int | None = None, levels: Levels = None, random_state: int = 0
    ) -> None:
        self.max_features = max_features
        self.levels = levels
        self.random_state = random_state

    def fit(self, X: Matrix, y: Any) -> Self:
        if self.max_features is not None:
            require_count("max_features", self.max_features)
        values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        classes, y = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            raise ValueError(f"Selection needs an outcome of 2 classes, not {len(classes)} class.")
        self.usable_ = np.fmax.reduce(values) > np.fmin.reduce(values)
        if not self.usable_.any():
            raise UserError("Every input is constant or empty; supply a table whose inputs vary.")
        levels = levels_of(X, self.levels)[self.usable_]
        self.support_ = self.usable_.copy()
        self.support_[self.usable_] = self._choose(values[:, self.usable_], y, levels, groups_of(X))
        return self

    def transform(self, X: Matrix) -> Matrix:
        """The kept columns. A DataFrame stays one, and keeps its index."""
        if isinstance(X, pd.DataFrame):
            check_is_fitted(self, "support_")
            if np.array_equal(X.columns, getattr(self, "feature_names_in_", ())):
                return X.take(np.flatnonzero(self.support_), axis=1)
            validate_data(self, X, reset=False, skip_check_array=True)
            return X.loc[:, self.support_]
        return super().transform(X)

    @abstractmethod
    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        """Which of the usable fields to keep. `values` may hold NaN; `y` is 0 or 1."""

    def _limit(self, n_fields: int) -> int:
        return min(self.max_features or n_fields, n_fields)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "support_")
        return np.asarray(self.support_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


class RankingSelector(FieldSelector):
    """Keeps the fields with the highest `scores_`. An unusable field scores minus infinity."""

    @abstractmethod
    def _score_fields(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Floats:
        """One score for each usable field; higher is better."""

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        scores = self._score_fields(values, y, levels, groups)
        self.scores_ = np.full(len(self.usable_), -np.inf)
        self.scores_[self.usable_] = scores
        return highest(scores, self._limit(len(scores)))


def highest(scores: Floats, count: int | Ints) -> Mask:
    """Marks the `count` highest scores along the last axis. Ties go to the earlier field."""
    order = np.argsort(-scores, axis=-1, kind="stable")
    return np.asarray(np.argsort(order, axis=-1) < count)


def field_sizes(coefficients: Floats, owners: Ints) -> Floats:
    """The length of each field's coefficients, for the columns that `design_matrix` made."""
    return np.sqrt(np.bincount(owners, weights=coefficients**2))


def require_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
