"""The form in which patients travel through a pipeline.

`X` is a float64 DataFrame with one column for each clinical field. A number is itself, a flag is 0
or 1, a category is its position in the definition, and NaN is "not measured". The index means
nothing.

Steps that must tell categories from numbers take `levels`, which maps the name of each flag or
category to its number of values. It goes by name, so it still holds after selection.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import logit

from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition

Levels: TypeAlias = Mapping[str, int] | None
Matrix: TypeAlias = Any  # the DataFrame above, or a plain array of numbers
Estimator: TypeAlias = Any

# Models that are not additive can answer exactly 0 or 1, which has no log-odds.
PROBABILITY_FLOOR = 0.001
# The log-odds of a model to start from are never clipped: no probability lies beyond these.
ANCHOR_RANGE = (-800.0, 800.0)


_SIGNS = {"increasing": 1, "decreasing": -1}


@dataclass(frozen=True)
class Constraints:
    """What is known about the fields before any patient is seen. Fields go by name."""

    # 1 where risk can only rise with a field, and -1 where it can only fall.
    directions: Mapping[str, int] = field(default_factory=dict)
    always: tuple[str, ...] = ()
    never: tuple[str, ...] = ()
    # Numbers whose zero has an effect of its own.
    zero_apart: tuple[str, ...] = ()
    # The column that holds the log-odds of a model to start from.
    anchor: str | None = None

    @classmethod
    def of(cls, definition: Definition, anchor: str | None = None) -> Self:
        """A definition's constraints. `anchor` names a further column of `X`."""
        fields = definition.fields.items()
        return cls(
            directions={n: _SIGNS[f.direction] for n, f in fields if f.direction in _SIGNS},
            always=definition.always,
            never=definition.never,
            zero_apart=tuple(name for name, each in fields if each.zero_apart),
            anchor=anchor,
        )

    def signs(self, X: Matrix) -> Ints:
        """Each column's direction, and 0 where it has none. Risk rises with the anchor."""
        return np.where(marked(X, [self.anchor]), 1, _by_name(X, self.directions))


class Indicators:
    """One column for each number or flag, and one for each value of a category.

    `owners` gives each column's field, and `first` each field's first column. What was not
    measured stays NaN in all of its columns.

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
        codes = spread[:, self.nominal]
        spread[:, self.nominal] = np.where(
            np.isnan(codes), np.nan, codes == self.codes[self.nominal]
        )
        return spread


def levels_of(X: Matrix, levels: Levels) -> Ints:
    """The number of values of each column, and 0 for a number."""
    return _by_name(X, levels or {})


def marked(X: Matrix, names: Collection[str | None]) -> Mask:
    """Which columns have one of these names."""
    return _by_name(X, dict.fromkeys(filter(None, names), 1)) > 0


def _by_name(X: Matrix, numbers: Mapping[str, int]) -> Ints:
    if isinstance(X, pd.DataFrame):
        return np.array([numbers.get(name, 0) for name in X.columns.tolist()], dtype=np.intp)
    return np.zeros(np.asarray(X).shape[1], dtype=np.intp)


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
    columns = Indicators(levels)
    design = columns(values)
    measured = ~np.isnan(design)
    design[~measured] = 0.0
    design -= design.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    design *= measured
    spread = np.sqrt(np.mean(design**2, axis=0))
    design /= np.where(spread > 1e-12, spread, np.inf)
    return design, columns.owners


def bounded_log_odds(probability: Floats) -> Floats:
    """The log-odds of probabilities that are first clipped at `PROBABILITY_FLOOR`."""
    return np.asarray(logit(np.clip(probability, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)))
