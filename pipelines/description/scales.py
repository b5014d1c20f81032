"""Chooses the values at which a table or an axis is marked."""

import math
from collections.abc import Sequence

import numpy as np

from schemas.arrays import Floats


def round_steps(low: float, high: float, most: int = 8, *, whole: bool = False) -> list[float]:
    """Round numbers from `low` to `high`, at most `most` even steps apart.

    >>> round_steps(83, 295, most=5), round_steps(0, 2, whole=True)
    ([100.0, 150.0, 200.0, 250.0], [0.0, 1.0, 2.0])
    """
    if high <= low:
        return [float(low)]
    least = max((high - low) / most, 1 if whole else 0)
    power = math.floor(math.log10(least))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= least * 0.999)
    first, last = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9)
    return [round(number * step, -power) for number in range(first, last + 1)]


def fewest_rows(x: Floats, y: Floats, start: Sequence[float], tolerance: float) -> Floats:
    """`start` and both ends, with as many more of `x` as straight lines need to stay near `y`.

    >>> fewest_rows(np.arange(5.0), np.array([0.0, 0, 0, 0, 9]), [], 0.1).tolist()
    [0.0, 3.0, 4.0]
    """
    kept = np.unique(np.clip([x[0], *start, x[-1]], x[0], x[-1]))
    while True:
        errors = np.abs(np.interp(x, kept, np.interp(kept, x, y)) - y)
        if errors.max() <= tolerance:
            return kept
        kept = np.union1d(kept, x[errors.argmax()])
