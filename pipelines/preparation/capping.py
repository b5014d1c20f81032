"""Clip each number to a range, so that no model extrapolates."""

from dataclasses import dataclass

import numpy as np

from pipelines.columns import ANCHOR_RANGE, Constraints, rounded_range
from pipelines.preparation.base import ValueStep, rounded_quantile
from schemas.arrays import Floats


@dataclass(eq=False, repr=False)
class RangeCapper(ValueStep):
    """Clips numbers to the training range, widened to round numbers.

    A zero that lies apart is no part of the range, and stays zero.
    """

    constraints: Constraints | None = None

    def _learn(self, values: Floats) -> None:
        known = self.constraints or Constraints()
        self.zero_apart_ = np.array([name in known.zero_apart for name in self.fields_])
        self.anchor_ = np.array([name == known.anchor for name in self.fields_])
        ordinary = np.where(self.zero_apart_ & (values == 0), np.nan, values)
        bounds = [
            ANCHOR_RANGE if is_anchor else (0.0, count - 1.0) if count else self._bounds(column)
            for column, count, is_anchor in zip(ordinary.T, self.levels_, self.anchor_, strict=True)
        ]
        self.low_, self.high_ = np.transpose(bounds)

    def _bounds(self, column: Floats) -> tuple[float, float]:
        return rounded_range(column)

    def _apply(self, values: Floats) -> Floats:
        return np.where(self.zero_apart_ & (values == 0), 0.0, values.clip(self.low_, self.high_))


class IqrCapper(RangeCapper):
    """Clips numbers to Tukey's fences, 1.5 interquartile ranges beyond the quartiles."""

    def _bounds(self, column: Floats) -> tuple[float, float]:
        low, high = rounded_range(column)
        first, third = rounded_quantile(column, 0.25), rounded_quantile(column, 0.75)
        reach = 1.5 * (third - first)
        if not reach:  # fences that meet would erase a field that is mostly one value
            return low, high
        return max(low, round(first - reach, 12)), min(high, round(third + reach, 12))
