"""Numbers that cannot be measurements. Nothing here looks at the outcome, or knows a unit."""

import math

import numpy as np

from schemas.arrays import Floats

_SENTINELS = (9999, 999, 99, 9, -9999, -999, -99, -9)
# A column with fewer different values is a scale or a dose, in which 0 means what it says.
MIN_VARIETY = 10
# So does a zero that this many patients have, as non-smokers have for cigarettes.
MAX_ZERO_SHARE = 0.4
# A wild value is at least this many times beyond the 5th or 95th percentile,
MIN_FACTOR = 4.0
# and a leap of this ratio lies between it and the body of the values.
LEAP = 1.5
MIN_VALUES = 20
# In a column this skewed, as troponin is, this many far values are the sickest patients'.
SKEWED, FEWEST_IN_A_TAIL = 2.0, 5


def missing_codes(numbers: Floats) -> list[int]:
    """Codes such as 999, and zeros, that lie far from all other values."""
    codes = []
    different = np.unique(numbers)
    for code in _SENTINELS:
        others = different[different != code]
        if not 1 < len(others) < len(different):
            continue
        # A code that recurs needs less of a gap, above all one that is no ordinary number.
        gap = 2.0 if np.sum(numbers == code) < 3 else 1.0 if abs(code) == 9 else 0.25
        if max(code - others.max(), others.min() - code) > gap * np.ptp(others):
            codes.append(code)
            different = others
    for code in (0, -1):
        is_few = np.mean(numbers == code) <= MAX_ZERO_SHARE
        if is_few and stands_apart(code, numbers[~np.isin(numbers, codes)]):
            codes.append(code)
    return codes


def stands_apart(code: int, numbers: Floats) -> bool:
    """Whether 0 or -1 occurs, far below the other values."""
    if code not in numbers:
        return False
    rest = numbers[~np.isin(numbers, [0, -1])]
    if fences := plausible_range(rest):
        rest = rest[(rest >= fences[0]) & (rest <= fences[1])]
    return len(np.unique(rest)) >= MIN_VARIETY and bool(rest.min() > _spread(rest))


def plausible_range(numbers: Floats) -> tuple[float, float] | None:
    """Round limits, far outside the body of the values, or None if no value is beyond them.

    Laboratory values have long tails, so the limits are ratios, and a tail without a leap stays.
    """
    sizes = np.abs(numbers[numbers != 0])
    if len(sizes) < MIN_VALUES:
        return None
    high = _round(_fence(sizes), up=True)
    stands_clear_of_zero = np.quantile(numbers, 0.05) > _spread(numbers)
    low = _round(1 / _fence(1 / sizes), up=False) if stands_clear_of_zero else -high
    return (low, high) if numbers.min() < low or numbers.max() > high else None


def _spread(numbers: Floats) -> float:
    return float(np.ptp(np.quantile(numbers, (0.25, 0.75))))


def _fence(sizes: Floats) -> float:
    median, edge = np.quantile(sizes, (0.5, 0.95), method="lower").tolist()
    tail = np.unique(sizes[sizes >= edge])
    leaps = np.flatnonzero(tail[1:] >= LEAP * tail[:-1])
    end_of_body = float(tail[leaps[0] if leaps.size else -1])
    fence = max(edge * max(MIN_FACTOR, (edge / median) ** 3), 1.25 * end_of_body)
    is_a_tail = edge >= SKEWED * median and np.sum(tail > fence) >= FEWEST_IN_A_TAIL
    return float(max(fence, MIN_FACTOR * tail[-1]) if is_a_tail else fence)


def _round(size: float, *, up: bool) -> float:
    """To two significant digits."""
    step = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{(math.ceil if up else math.floor)(round(size / step, 9)) * step:.2g}")
