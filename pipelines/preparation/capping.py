"""Hold each number to a range, so that no model extrapolates."""

import numpy as np

from pipelines.columns import rounded_range
from pipelines.preparation.base import ValueStep, rounded_quantile
from schemas.arrays import Floats


class RangeCapper(ValueStep):
    """Holds numbers to the training range, widened to round numbers."""

    def _learn(self, values: Floats) -> None:
        bounds = [
            (0.0, count - 1.0) if count else self._bounds(column)
            for column, count in zip(values.T, self.levels_, strict=True)
        ]
        self.low_, self.high_ = np.transpose(bounds)

    def _bounds(self, column: Floats) -> tuple[float, float]:
        return rounded_range(column)

    def _apply(self, values: Floats) -> Floats:
        return np.asarray(np.clip(values, self.low_, self.high_))


class IqrCapper(RangeCapper):
    """Holds numbers to Tukey's fences, 1.5 interquartile ranges beyond the quartiles."""

    def _bounds(self, column: Floats) -> tuple[float, float]:
        low, high = rounded_range(column)
        first, third = rounded_quantile(column, 0.25), rounded_quantile(column, 0.75)
        reach = 1.5 * (third - first)
        if not reach:  # fences that meet would erase a field that is mostly one value
            return low, high
        return max(low, round(first - reach, 12)), min(high, round(third + reach, 12))
