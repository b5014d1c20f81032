"""Finds columns by name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pipelines.tables.formats import name_key
from schemas.errors import UserError
from schemas.fields import normalise


class HeaderIndex:
    """A name also finds a column that differs in spaces, `_` or `-`, unless that is `taken`."""

    def __init__(self, header: Sequence[str], taken: Iterable[str] = ()) -> None:
        self._header = header
        self._exact: defaultdict[str, set[int]] = defaultdict(set)
        self._loose: defaultdict[str, set[int]] = defaultdict(set)
        reserved = set(map(normalise, taken))
        for place, name in enumerate(header):
            self._exact[normalise(name)].add(place)
            if normalise(name) not in reserved:
                self._loose[name_key(name)].add(place)

    def find(self, names: Sequence[str]) -> int | None:
        """The place of the one column that has any of these names."""
        exact = {place for name in names for place in self._exact[normalise(name)]}
        found = sorted(exact or {place for name in names for place in self._loose[name_key(name)]})
        if len(found) > 1:
            first, second = (f"{p + 1} ({self._header[p].strip()!r})" for p in found[:2])
            raise UserError(
                f"Columns {first} and {second} both stand for {names[0]!r}: remove or rename one."
            )
        return found[0] if found else None

    def require(self, names: Sequence[str]) -> int:
        place = self.find(names)
        if place is None:
            typed = {normalise(name): name.strip() for name in self._header}
            near = get_close_matches(normalise(names[0]), typed, n=1, cutoff=0.7)
            hint = f", of which the nearest is {typed[near[0]]!r}" if near else ""
            raise UserError(f"The table has no column {names[0]!r}: check its column names{hint}.")
        return place
