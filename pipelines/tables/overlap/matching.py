"""Tells whether a table holds patients of an earlier one, of which only digests were kept.

Different patients can be alike in a few coarse fields, and two hospitals can use the same keys.
So matches count only when there are clearly more than chance would give.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import pdtrc

from pipelines.tables.overlap.digests import (
    Column,
    Digests,
    Precision,
    View,
    digest_keys,
    digest_rows,
    rounded,
)
from schemas.arrays import Floats, Ints, Mask

# Fields go together, as BMI does with height and weight, so patients may match this many times
# more often than independent fields would. Flags go together most, and count for only so much.
DEPENDENCE = 1000
LEAST_CHANCE_OF_CATEGORIES = 0.01
# A row is distinctive if it has no greater chance than this of a match in the earlier table.
DISTINCTIVE = 0.01
FALSE_ALARM = 1e-3
STANDARD_ERRORS = 5
# The comparison is worth reporting if it would have found an overlap of this share of the rows.
DETECTABLE_SHARE = 0.2


class ContentMatch(NamedTuple):
    """What one view showed."""

    # Whether an overlap of `DETECTABLE_SHARE` would have shown.
    is_telling: bool
    # The rows that are like an earlier one, if they are more than chance explains.
    rows: Mask | None = None
    # How many of them are beyond chance, and those that no other patient would be like.
    excess: float = 0
    distinctive: Mask | None = None


class KeyMatch(NamedTuple):
    """The rows whose key the earlier table has, and whether they are its patients."""

    rows: Mask
    verdict: Literal["same", "unclear", "unrelated"]


class Patients:
    """A table's rows, ready to be digested with `secret`. A blank key is ""."""

    def __init__(
        self, columns: Mapping[str, Column], key: NDArray[np.object_] | None, secret: bytes
    ) -> None:
        self.columns, self.secret = columns, secret
        self._at, self._shares = cache(self._rounded), cache(self._shares_at)
        whole = View(list(columns), "6 digits")
        is_repeat = pd.Series(self.digests(whole)).duplicated().to_numpy()
        self.key = np.full(len(is_repeat), "", dtype=object) if key is None else key
        # The rows that another patient in the same table could well be just like.
        self.common: Mask = self.chance(whole) * len(self.key) > DISTINCTIVE
        # False for each copy of an earlier row, unless it could well be that alike by chance.
        self.originals: Mask = ~is_repeat | self.common

    def digests(self, view: View) -> Digests:
        """One for each row."""
        return digest_rows(self.secret, (self._at(name, view.precision) for name in view.fields))

    def chance(self, view: View) -> Floats:
        """For each row, a generous guess at how often another patient is just like it."""
        numbers, categories = np.ones((2, len(self.key)))
        for name in view.fields:
            product = numbers if self.columns[name].is_number else categories
            product *= self._shares(name, view.precision)
        return np.asarray(DEPENDENCE * numbers * categories.clip(min=LEAST_CHANCE_OF_CATEGORIES))

    @cached_property
    def keyed(self) -> tuple[list[str], Ints]:
        """The distinct keys in counting order, and the first row of each."""
        first = {key: row for row, key in reversed(list(enumerate(self.key))) if key}
        keys = sorted(first, key=lambda key: (len(key), key))
        return keys, np.array([first[key] for key in keys], dtype=np.intp)

    @cached_property
    def key_digests(self) -> Digests:
        """One for each of the distinct keys."""
        return digest_keys(self.secret, self.keyed[0])

    def traits(self, medians: Mapping[str, float], keys: Digests, rows: Ints) -> Digests:
        """For each field, a digest of each key with its row's category or side of the median."""
        names = [(place, name) for place, name in enumerate(medians) if name in self.columns]
        traits = np.empty((len(names), len(rows)), dtype=np.uint64)
        for line, (place, name) in enumerate(names):
            values, is_number = self.columns[name]
            side = (values > medians[name]).astype(np.float64) if is_number else values
            fill = np.full(len(rows), float(place))
            traits[line] = digest_rows(self.secret, [fill, rounded(side[rows], "whole")], keys)
        return traits

    def _rounded(self, name: str, precision: Precision) -> Floats:
        values, is_number = self.columns[name]
        return rounded(values, precision if is_number else "whole")

    def _shares_at(self, name: str, precision: Precision) -> Floats:
        """The share of the other rows that have each row's value, or the mean share if larger."""
        codes, _ = pd.factorize(self._at(name, precision), use_na_sentinel=False)
        shares = (np.bincount(codes)[codes] - 1) / len(codes)
        least = shares.mean() + 1 / len(codes) ** 2
        return np.where(np.isnan(self.columns[name].values), 1.0, shares.clip(min=least))


def match_content(patients: Patients, view: View, earlier: Digests) -> ContentMatch:
    """Compares the rows with the sorted digests of an earlier table's `originals` in one view."""
    digests, originals = patients.digests(view), patients.originals
    alike = are_among(digests, earlier)
    chance_matches = patients.chance(view) * len(earlier)
    distinctive = originals & (chance_matches < DISTINCTIVE)
    found = len(np.unique(digests[alike & distinctive]))
    if found and pdtrc(found - 1, chance_matches[distinctive].sum()) < FALSE_ALARM:
        return ContentMatch(True, alike, found, alike & (chance_matches < DISTINCTIVE))

    pairs, by_chance, margin = _matching_pairs(earlier, digests[originals])
    if pairs > by_chance + margin:
        return ContentMatch(True, alike, min(pairs - by_chance, alike.sum()))
    is_telling = (
        distinctive.sum() >= (1 - DETECTABLE_SHARE) * originals.sum()
        or by_chance + margin <= DETECTABLE_SHARE * originals.sum()
    )
    return ContentMatch(bool(is_telling))


def _matching_pairs(earlier: Digests, later: Digests) -> tuple[float, float, float]:
    """The pairs of like rows across two tables, the most that chance gives, and a margin for that.

    However two populations differ, patients from each match no more often than the mean of the
    rates at which different patients match within them.
    """
    n, m = len(earlier), len(later)
    kinds, distinct = pd.factorize(np.concatenate([earlier, later]))
    a, b = (np.bincount(part, minlength=len(distinct)) for part in (kinds[:n], kinds[n:]))
    rate = (a @ (a - 1) / max(n * (n - 1), 1) + b @ (b - 1) / max(m * (m - 1), 1)) / 2
    error = (n + m) * math.sqrt(rate / 2 + 1 / (n**2 + m**2))
    return float(a @ b), rate * n * m, STANDARD_ERRORS * (error + 1)


def match_keys(
    patients: Patients, earlier: Digests, traits: Digests, medians: Mapping[str, float]
) -> KeyMatch:
    """Compares the keys with an earlier table's, and the rows that share one with its `traits`.

    The same patient, even years later, is more like their own earlier row than the row with the
    next key is. Taking the next key also allows for two tables that were sorted alike.
    """
    (keys, rows), digests = patients.keyed, patients.key_digests
    shared = np.flatnonzero(are_among(digests, earlier))
    matched = pd.Series(patients.key).isin([keys[place] for place in shared]).to_numpy()
    if not shared.size:
        return KeyMatch(matched, "unrelated")
    own, neighbours = (
        are_among(patients.traits(medians, digests[shared], rows[places]), traits).sum(axis=0)
        for places in (shared, (shared + 1) % len(keys))
    )
    gain = own - neighbours
    score = gain.sum() / math.sqrt(max(gain @ gain, 1))
    if score > STANDARD_ERRORS - 1:
        return KeyMatch(matched, "same")
    are_different = score < min(STANDARD_ERRORS - 1, math.sqrt(len(shared)) / 2)
    is_chance = are_different and _could_share(keys, len(earlier), len(shared))
    return KeyMatch(matched, "unrelated" if is_chance else "unclear")


def are_among(digests: Digests, ordered: Digests) -> Mask:
    if not ordered.size:
        return np.zeros(digests.shape, dtype=bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, digests), mode="clip") == digests)


def _could_share(keys: Sequence[str], earlier: int, shared: int) -> bool:
    """Whether the keys are numbers so close together that two numberings would share as many."""
    if not all(key.isdecimal() and len(key) < 19 for key in keys):
        return False
    numbers = [int(key) for key in keys]
    by_chance = earlier * len(keys) / (max(numbers) - min(numbers) + 1)
    return bool(pdtrc(shared - 1, by_chance) > FALSE_ALARM)
