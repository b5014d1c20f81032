"""How well one column alone, or a small rule, tells the classes apart."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from schemas.arrays import Floats, Mask

# The share of each class that a column or rule must get right to count as the outcome itself.
REPRODUCES = 0.98
MAX_RULE_COLUMNS = 3
# A number with so few values may be a code, whose order means nothing.
_FEW_VALUES = 7


class Strength(NamedTuple):
    """How well one column tells the classes apart."""

    # From 0.5 to 1, in whichever direction the column points.
    auroc: float
    # At the best cut, the share that is right in the worse of the two classes.
    agreement: float


def strength_of(values: Floats, y: Mask, *, ordered: bool) -> Strength:
    """The strength of a column. Being unmeasured counts as a value, since it can leak too."""
    codes, different = pd.factorize(values, sort=True)
    # Each value's share of each class. Row 0 is for the unmeasured.
    counts = np.bincount(2 * (codes + 1) + y, minlength=2 * len(different) + 2).reshape(-1, 2)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    if ordered and len(different) > _FEW_VALUES:
        orders = [shares, np.roll(shares, -1, axis=0)]
    else:
        orders = [shares[np.argsort(shares[:, 1] / np.maximum(shares.sum(axis=1), 1e-300))]]
    aurocs, agreements = [], []
    for order in orders:
        others, events = order.cumsum(axis=0).T
        auroc = float(order[:, 1] @ (others - order[:, 0] / 2))
        aurocs.append(max(auroc, 1 - auroc))
        cuts = np.maximum(np.minimum(others, 1 - events), np.minimum(1 - others, events))
        agreements.append(float(cuts.max()))
    return Strength(max(aurocs), max(agreements))


class _Condition(NamedTuple):
    """One column being 0, or being 1: the rows of each class that meet it, as bits."""

    name: str
    hits: int
    misses: int


def reproducing_rules(flags: Mapping[str, Floats], y: Mask) -> list[list[str]]:
    """Sets of two-valued columns of which "any" or "all" gives the outcome, smallest first."""
    rules: list[list[str]] = []
    # "All" for the outcome is "any" of the opposites for its absence.
    for side in (y, ~y):
        needed = REPRODUCES * side.sum() - 1e-9
        allowed = (1 - REPRODUCES) * (~side).sum() + 1e-9
        conditions = [
            _Condition(name, _bits(met[side]), _bits(met[~side]))
            for name, values in flags.items()
            for met in (values == 0, values == 1)
            if met[~side].sum() <= allowed
        ]
        conditions.sort(key=lambda condition: -condition.hits.bit_count())
        for size in range(2, MAX_RULE_COLUMNS + 1):
            while True:
                used = {name for rule in rules for name in rule}
                free = [condition for condition in conditions if condition.name not in used]
                found = next(_unions(free, size, 0, 0, needed, allowed), None)
                if found is None:
                    break
                rules.append([name for name in flags if name in found])
    return rules


def _unions(
    conditions: list[_Condition], size: int, hits: int, misses: int, needed: float, allowed: float
) -> Iterator[set[str]]:
    """`conditions` come commonest first, which ends the search early on a thousand rare flags."""
    short = needed - hits.bit_count()
    if short <= 0:
        yield set()
        return
    for i, (name, more_hits, more_misses) in enumerate(conditions):
        if size * more_hits.bit_count() < short:
            return
        if (wrong := misses | more_misses).bit_count() <= allowed:
            later = conditions[i + 1 :] if size > 1 else []
            for rest in _unions(later, size - 1, hits | more_hits, wrong, needed, allowed):
                yield {name, *rest}


def _bits(rows: Mask) -> int:
    return int.from_bytes(np.packbits(rows).tobytes())
