"""The encoding for models that weigh or compare numbers: scaled numbers and 0/1 indicators."""

from collections.abc import Callable

import numpy as np

from pipelines.columns import Indicators, rounded_range
from pipelines.preparation.base import measured
from schemas.arrays import Floats, Ints


def _standard(column: Floats) -> tuple[float, float]:
    return column.mean(), column.std() if np.ptp(column) else 0.0


def _min_max(column: Floats) -> tuple[float, float]:
    low, high = rounded_range(column)
    return low, high - low


# Each gives a column's offset and scale.
SCALERS: dict[str, Callable[[Floats], tuple[float, float]]] = {
    "standard": _standard,
    "min-max": _min_max,
    "none": lambda column: (0.0, 1.0),
}


class Scaler:
    """Indicators are not scaled: a rare flag, standardised, would outweigh every other field.

    What is missing takes its column's mean, so a missing category is each value's share.
    """

    def __init__(self, method: str, values: Floats, levels: Ints) -> None:
        self.columns_ = Indicators(levels)
        known = [measured(column) for column in self.columns_(values).T]
        self.means_ = np.array([column.mean() for column in known])
        offsets, scales = np.transpose([SCALERS[method](column) for column in known])
        is_number = levels[self.columns_.owners] == 0
        self.offsets_ = np.where(is_number, offsets, 0.0)
        self.scales_ = np.where(is_number & (scales > 0), scales, 1.0)

    def __call__(self, values: Floats) -> Floats:
        design = self.columns_(values)
        filled = np.where(np.isnan(design), self.means_, design)
        return np.asarray((filled - self.offsets_) / self.scales_)

    def numbers(self, design: Floats) -> Floats:
        """Back to one column for each field, of which only the numbers are meaningful."""
        return np.asarray((design * self.scales_ + self.offsets_)[:, self.columns_.first])
