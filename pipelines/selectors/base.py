"""What every selector shares: validation, the size limit, and tables in and out."""

from abc import abstractmethod
from copy import copy
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted, validate_data

from pipelines.columns import Constraints, Levels, Matrix, design_matrix, levels_of, marked
from pipelines.preparation.weights import effective_weights, numbered_groups
from pipelines.selectors.unmeasured import MOST_REFUSED, refused, usually_measured
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError


class Sample(NamedTuple):
    """What a selector chooses from: the usable fields of the training rows."""

    # A row for each patient and a column for each field, with NaN for "not measured".
    values: Floats
    y: Ints
    weight: Floats
    groups: Ints
    # For each field, its number of values (0 for a number), its direction (1, -1 or 0) and whether
    # it must be kept.
    levels: Ints
    signs: Ints
    required: Mask
    # The most fields to keep, the required ones included.
    limit: int

    @property
    def residuals(self) -> Floats:
        """Each outcome less the outcome's rate, times its weight."""
        return np.asarray(self.weight * (self.y - np.average(self.y, weights=self.weight)))


@dataclass(eq=False, repr=False)
class FieldSelector(SelectorMixin, BaseEstimator):
    """Keeps at most `max_features` clinical fields, and no constant or empty one.

    The `always` fields of `constraints` are kept whatever else holds, and its `never` fields are
    not. A subclass writes `_choose`, or `_select` to deal with unmeasured fields itself. After
    `fit`, `support_` marks the kept columns and `usable_` those that it chose from.
    """

    comparison_only = False

    max_features: int | None = None
    levels: Levels = None
    random_state: int = 0
    _: KW_ONLY
    constraints: Constraints | None = None

    def fit(
        self, X: Matrix, y: Any, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        """Chooses the fields. Rows of one group are one patient's."""
        if self.max_features is not None:
            require_count("max_features", self.max_features)
        values, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        classes, y = np.unique(y, return_inverse=True)
        if len(classes) != 2:
            raise ValueError(f"Selection needs an outcome of 2 classes, not {len(classes)} class.")
        known = self.constraints or Constraints()
        self.anchor_ = marked(X, [known.anchor])
        self.required_ = marked(X, known.always) | self.anchor_
        usable = (np.fmax.reduce(values) > np.fmin.reduce(values)) & ~marked(X, known.never)
        if not usable.any():
            raise UserError("Every input is constant or empty; supply a table whose inputs vary.")
        self.usable_, self.support_ = usable, self.required_.copy()
        sample = Sample(
            values[:, usable],
            y,
            effective_weights(y, sample_weight),
            numbered_groups(groups, len(y)),
            levels_of(X, self.levels)[usable],
            known.signs(X)[usable],
            self.required_[usable],
            self._limit(self.max_features),
        )
        self.support_[usable] |= self._select(sample)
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

    def _choose(self, sample: Sample) -> Mask:
        """Which of the sample's fields to keep."""
        raise NotImplementedError

    def _select(self, sample: Sample) -> Mask:
        """The choice, in which a field that is too often unmeasured gives way to another."""
        kept = self._choose(sample) | sample.required
        if refused(sample.values[:, kept]).mean() <= MOST_REFUSED:
            return kept
        design, owners = design_matrix(sample.values, sample.levels)
        order = np.lexsort(
            (-field_sizes(sample.residuals @ design, owners), ~kept, ~sample.required)
        )
        order = usually_measured(sample.values, sample.required, order, int(kept.sum()))
        return np.isin(np.arange(len(kept)), order[: kept.sum()])

    def _limit(self, count: int | None) -> int:
        """How many usable fields make `count` inputs. The anchor is not one of those."""
        usable, required = int(self.usable_.sum()), int((self.required_ & self.usable_).sum())
        free = (count or len(self.usable_)) - int((self.required_ & ~self.anchor_).sum())
        return min(max(required + max(free, 0), 1), usable)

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
    """Keeps the fields with the highest `scores_`. An unusable field scores minus infinity.

    A field that is too often unmeasured gives way to the next in rank.
    """

    @abstractmethod
    def _score_fields(self, sample: Sample) -> Floats:
        """One score for each of the sample's fields; higher is better."""

    def limited_to(self, count: int) -> Self:
        """A copy of this fitted selector that keeps `count` fields of the same ranking."""
        other = copy(self)
        other.support_ = self.required_.copy()
        other.support_[self.usable_] |= self._best(self._limit(count))
        return other

    def _select(self, sample: Sample) -> Mask:
        scores = self._score_fields(sample)
        self.scores_ = np.full(len(self.usable_), -np.inf)
        self.scores_[self.usable_] = scores
        order = np.lexsort((-scores, ~sample.required))
        count = self._count(sample.limit)
        self.order_ = usually_measured(sample.values, sample.required, order, count)
        return self._best(sample.limit)

    def _count(self, limit: int) -> int:
        """How many fields to keep, once they are scored."""
        return limit

    def _best(self, limit: int) -> Mask:
        return np.isin(np.arange(self.usable_.sum()), self.order_[: self._count(limit)])


def highest(scores: Floats, count: int | Ints) -> Mask:
    """Marks the `count` highest scores along the last axis. Ties go to the earlier field."""
    order = np.argsort(-scores, axis=-1, kind="stable")
    return np.asarray(np.argsort(order, axis=-1) < count)


def field_sizes(coefficients: Floats, owners: Ints) -> Floats:
    """The length of each field's coefficients, for the columns that `design_matrix` made."""
    return np.sqrt(np.bincount(owners, weights=coefficients**2))


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuses a setting that is not a whole number of at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
