"""The form in which patients travel through a pipeline.

`X` is a float64 DataFrame with one column for each clinical field. A number is itself, a flag is 0
or 1, a category is its position in the definition, and NaN is "not measured". The index holds each
row's group: rows of one group always stay in one fold and one bootstrap draw.

Steps that must tell categories from numbers take `levels`, which maps the name of each flag or
category to its number of values. It goes by name, so it still holds after selection.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import logit

from schemas.arrays import Floats, Ints

Levels: TypeAlias = Mapping[str, int] | None
Matrix: TypeAlias = Any  # the DataFrame above, or a plain array of numbers
Estimator: TypeAlias = Any

# Models that are not additive can answer exactly 0 or 1, which has no log-odds.
PROBABILITY_FLOOR = 0.001


def levels_of(X: Matrix, levels: Levels) -> Ints:
    """The number of values of each column, and 0 for a number."""
    if levels and isinstance(X, pd.DataFrame):
        return np.array([levels.get(name, 0) for name in X.columns], dtype=np.intp)
    return np.zeros(np.asarray(X).shape[1], dtype=np.intp)


def groups_of(X: Matrix) -> Ints:
    """Each row's group, numbered from 0."""
    if isinstance(X, pd.DataFrame):
        return np.asarray(pd.factorize(X.index)[0], dtype=np.intp)
    return np.arange(len(np.asarray(X)))


def rounded_range(values: Floats) -> tuple[float, float]:
    """The values' range, widened to round numbers so that it gives away no patient's own value.

    >>> rounded_range(np.array([107.0, np.nan, 696.0]))
    (100.0, 700.0)
    """
    known = values[~np.isnan(values)]
    if not known.size:
        return 0.0, 0.0
    low, high = float(known.min()), float(known.max())
    digits = 1 - math.floor(math.log10(high - low or abs(high) or 1))
    scale = 10.0**digits
    return (
        round(math.floor(round(low * scale, 6)) / scale, digits),
        round(math.ceil(round(high * scale, 6)) / scale, digits),
    )


def design_matrix(values: Floats, levels: Ints) -> tuple[Floats, Ints]:
    """Standardised numbers and centred indicators, with the field that each column came from.

    What was not measured becomes 0, the column's mean.
    """
    widths = np.where(levels > 2, levels, 1)
    owners = np.repeat(np.arange(len(levels)), widths)
    design = values[:, owners]
    measured = ~np.isnan(design)
    nominal = levels[owners] > 2
    category = np.arange(len(owners)) - np.repeat(np.cumsum(widths) - widths, widths)
    design[:, nominal] = design[:, nominal] == category[nominal]
    design[~measured] = 0.0
    design -= design.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    design *= measured
    spread = np.sqrt(np.mean(design**2, axis=0))
    design /= np.where(spread > 1e-12, spread, np.inf)
    return design, owners


def bounded_log_odds(probability: Floats) -> Floats:
    return np.asarray(logit(np.clip(probability, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)))
