"""The form that every additive model takes: an intercept, and one broken line for each field.

The stored graph, the written formula and the explanations are all read from this one form.
"""

from typing import NamedTuple, Self

import numpy as np

from schemas.arrays import Floats


class Effect(NamedTuple):
    """One field's part of the log-odds: straight between `knots`, and level beyond them.

    A flag or a category has a knot at each position. Where `heights` has columns, each is a line of
    its own, and `unmeasured` and `zero` have an entry for each.
    """

    knots: Floats
    heights: Floats
    unmeasured: Floats
    # For a number whose zero has an effect of its own.
    zero: Floats | None = None

    def __call__(self, values: Floats) -> Floats:
        """The height at each value, or a row of them."""
        last = len(self.knots) - 1
        place, gaps = np.interp(values, self.knots, np.arange(last + 1.0)), np.isnan(values)
        place[gaps] = 0
        left = place.astype(np.intp)
        heights = self.heights.take(left, axis=0)
        rises = self.heights.take(left + 1, axis=0, mode="clip") - heights
        heights += (rises.T * (place - left)).T
        heights[gaps] = self.unmeasured
        if self.zero is not None:
            heights[values == 0] = self.zero
        return np.asarray(heights)

    def times(self, factor: Floats | float) -> Self:
        """The effect times a number, or the mixture of its lines that a vector or matrix gives."""
        zero = None if self.zero is None else np.dot(self.zero, factor)
        heights, unmeasured = np.dot(self.heights, factor), np.dot(self.unmeasured, factor)
        return self._replace(heights=heights, unmeasured=unmeasured, zero=zero)

    def clipped(self, low: float, high: float) -> Self:
        """The effect of a value that is first clipped to this range."""
        knots = np.unique(np.clip([low, *self.knots, high], low, high))
        return self._replace(knots=knots, heights=self._replace(zero=None)(knots))


class Uncertainty(NamedTuple):
    """The error of the log-odds, as a sum of independent sources of standard normal error."""

    # How much of each source the intercept carries, and each field's effect.
    intercept: Floats
    effects: list[Effect]
    # For each field, a source of its own: the spread of the effects that a missing value may hide.
    unmeasured: Floats


class Additive(NamedTuple):
    """A fitted additive model. Each effect is centred on the training patients."""

    intercept: float
    effects: list[Effect]
    uncertainty: Uncertainty | None = None

    def contributions(self, values: Floats) -> Floats:
        """Each field's effect for each row, which is exactly its Shapley value."""
        return np.column_stack([f(x) for f, x in zip(self.effects, values.T, strict=True)])

    def calibrated(self, slope: float, intercept: float) -> Self:
        """The model whose log-odds are `slope` times this one's, plus `intercept`."""
        errors, factor = self.uncertainty, widening(slope)
        if errors:
            effects = [effect.times(factor) for effect in errors.effects]
            errors = Uncertainty(errors.intercept * factor, effects, errors.unmeasured * factor)
        effects = [effect.times(slope) for effect in self.effects]
        return type(self)(slope * self.intercept + intercept, effects, errors)


def widening(slope: float) -> float:
    """What calibration multiplies errors by. Correcting an overfit is no reason to be surer."""
    return max(abs(slope), 1.0)
