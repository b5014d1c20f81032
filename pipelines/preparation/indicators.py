"""One column for each number or flag, and one for each value of a category."""

import numpy as np

from schemas.arrays import Floats, Ints


class Indicators:
    """The layout of those columns. What was not measured stays NaN in all of its columns.

    >>> Indicators(np.array([0, 3]))(np.array([[61.0, 2.0]]))
    array([[61.,  0.,  0.,  1.]])
    """

    def __init__(self, levels: Ints) -> None:
        widths = np.where(levels > 2, levels, 1)
        self.first = np.cumsum(widths) - widths
        self.owners = np.repeat(np.arange(len(levels)), widths)
        self.codes = np.arange(len(self.owners)) - self.first[self.owners]
        self.nominal = levels[self.owners] > 2

    def __call__(self, values: Floats) -> Floats:
        spread = values[:, self.owners]
        return np.where(self.nominal & ~np.isnan(spread), spread == self.codes, spread)
