"""Inputs that were not measured or lie beyond the training range, and how much they matter."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import expit

from schemas.arrays import Floats, Ints, Mask
from schemas.card import Card, InputProfile
from schemas.fields import ClinicalField
from schemas.findings import Finding

# A label that fewer training patients had is not an ordinary value.
ORDINARY_SHARE = 0.05


class UnusualInputs:
    """Finds them in rows of a card's features."""

    def __init__(self, card: Card, log_odds: Callable[[Floats], Floats]) -> None:
        definition, self._names, self._log_odds = card.definition, card.features, log_odds
        fields, profiles = [definition.fields[n] for n in self._names], card.inputs.values()
        unbounded = (-math.inf, math.inf)
        self._lowest, self._highest = np.array([p.clip_range or unbounded for p in profiles]).T
        self._zero_apart = np.array([field.zero_apart for field in fields])
        self._has_zero_apart = bool(self._zero_apart.any())
        self._is_optional = [name in definition.optional for name in self._names]
        self._is_nominal = [len(field.labels) > 2 for field in fields]
        self._ordinary = list(map(ordinary_values, fields, profiles))

    def find(self, inputs: Floats) -> Mask:
        """Marks each value that is not scored as it stands."""
        # NaN differs from itself, so this finds unmeasured values as well as clipped ones.
        unusual = np.minimum(np.maximum(inputs, self._lowest), self._highest) != inputs
        if self._has_zero_apart:
            unusual &= ~(self._zero_apart & (inputs == 0))
        return np.asarray(unusual)

    def finding(self, column: int, value: float) -> Finding | None:
        """The warning for a value that `find` marked, or None if it was imputed."""
        name = self._names[column]
        if math.isnan(value):
            return Finding("not_given", name) if self._is_optional[column] else None
        edge = min(max(value, self._lowest[column]), self._highest[column])
        return Finding("clipped", name, (float(edge),))

    def unmeasured(self, inputs: Floats) -> Iterator[tuple[str, Ints, Floats]]:
        """Each imputed field, its rows, and their risks at a low and a high ordinary value.

        A category has no order, so it gets the lowest and the highest risk of its ordinary labels.
        """
        gaps = np.isnan(inputs)
        for column in np.flatnonzero(gaps.any(axis=0)).tolist():
            values, rows = self._ordinary[column], np.flatnonzero(gaps[:, column])
            if self._is_optional[column] or not values:
                continue
            variants = np.repeat(inputs[rows], len(values), axis=0)
            variants[:, column] = np.tile(values, len(rows))
            risks = expit(self._log_odds(variants)).reshape(len(rows), -1)
            if self._is_nominal[column]:
                risks.sort(axis=1)
            yield self._names[column], rows, risks[:, [0, -1]]


def ordinary_values(field: ClinicalField, profile: InputProfile) -> tuple[float, ...]:
    """A number's 10th and 90th percentiles in training, or the positions of the usual labels."""
    if field.labels:
        usual = [float(i) for i, share in enumerate(profile.shares) if share >= ORDINARY_SHARE]
        return tuple(usual if len(usual) > 1 else map(float, range(len(field.labels))))
    edges = profile.edges
    return (edges[0], edges[-1]) if len(edges) > 1 else profile.clip_range or field.range or ()
