"""What the steps that change values, but not columns, have in common."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from pipelines.columns import Levels, Matrix, levels_of
from schemas.arrays import Floats


def values_of(X: Matrix) -> Floats:
    return np.asarray(X, dtype=np.float64)


def measured(column: Floats) -> Floats:
    """The column's known values, or a lone 0 when it has none, so that statistics are defined."""
    known = column[~np.isnan(column)]
    return known if known.size else np.zeros(1)


def rounded_quantile(column: Floats, share: float) -> float:
    """A quantile, rounded by under a twentieth of the spread, since it is some patient's value.

    >>> rounded_quantile(np.array([180.0, 234.56, np.nan, 310.0]), 0.5)
    235.0
    """
    known = measured(column)
    low, wanted, high = np.quantile(known, [0.25, share, 0.75])
    spread = high - low or np.ptp(known) or abs(wanted) or 1
    return round(float(wanted), 1 - math.floor(math.log10(spread)))


@dataclass(eq=False, repr=False)
class ValueStep(TransformerMixin, BaseEstimator):
    """A member supplies `_learn` and `_apply`, on arrays. Names and the index pass through."""

    levels: Levels = None

    def fit(self, X: Matrix, y: object = None, sample_weight: Floats | None = None) -> Self:
        """Learns from the inputs alone, so the outcome's weights play no part."""
        self.fields_ = pd.DataFrame(X).columns.tolist()
        self.levels_ = levels_of(X, self.levels)
        self._learn(values_of(X))
        return self

    def transform(self, X: Matrix) -> pd.DataFrame:
        values = self._apply(values_of(X))
        return pd.DataFrame(values, getattr(X, "index", None), self.fields_, copy=False)

    def _learn(self, values: Floats) -> None:
        raise NotImplementedError

    def _apply(self, values: Floats) -> Floats:
        raise NotImplementedError
