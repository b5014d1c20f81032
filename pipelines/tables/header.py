"""Finds columns by name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from pipelines.tables.cells import Cells
from pipelines.tables.formats.grid import holds_values, name_key
from schemas.errors import UserError
from schemas.fields import normalise
from schemas.text.phrases import quoted

MAX_QUOTED_NAME = 60


class HeaderIndex:
    """A name also finds a column that differs in spaces, `_` or `-`, unless that is `taken`.

    A column that repeats an earlier one in name and in `cells`, as a join leaves it, is ignored.
    """

    def __init__(self, header: Sequence[str], cells: Cells, taken: Iterable[str] = ()) -> None:
        self.header = header
        self._exact: defaultdict[str, list[int]] = defaultdict(list)
        self._loose: defaultdict[str, list[int]] = defaultdict(list)
        reserved = set(map(normalise, taken))
        for place, name in enumerate(header):
            alike = self._exact[normalise(name)]
            if alike and cells.columns[alike[0]].equals(cells.columns[place]):
                continue
            alike.append(place)
            if normalise(name) not in reserved:
                self._loose[name_key(name)].append(place)

    def find_all(self, names: Sequence[str]) -> list[int]:
        """The places of the columns that have any of these names for one thing."""
        exact = {place for name in names for place in self._exact[normalise(name)]}
        return sorted(exact or {place for name in names for place in self._loose[name_key(name)]})

    def places_of(self, names: Iterable[str | None]) -> set[int]:
        """As `find_all`, for names that each stand for another column."""
        return {place for name in names if name for place in self.find_all([name])}

    def find(self, names: Sequence[str]) -> int | None:
        """The place of the one column that has any of these names."""
        found = self.find_all(names)
        if len(found) > 1:
            first, second = (f"{p + 1} ({self.header[p].strip()!r})" for p in found[:2])
            raise UserError(
                f"Columns {first} and {second} both stand for {names[0]!r}: remove or rename one."
            )
        return found[0] if found else None

    def require(self, names: Sequence[str]) -> int:
        """As `find`, but a table without such a column is refused."""
        place = self.find(names)
        if place is None:
            typed = {normalise(name): name.strip() for name in self.header}
            near = get_close_matches(normalise(names[0]), typed, n=1, cutoff=0.7)
            hint = f" The nearest is {typed[near[0]]!r}." if near else ""
            raise UserError(f"The table has no column {names[0]!r}.{hint} {self.as_read()}")
        return place

    def own_name(self, name: str) -> str:
        """The table's own spelling of a name that `require` finds."""
        return self.header[self.require([name])].strip()

    def as_read(self) -> str:
        """A sentence that shows the header, unless that would show a patient's values."""
        if holds_values(self.header):
            return "It seems to have no header: add a first row that names the columns."
        names = (name.strip()[:MAX_QUOTED_NAME] for name in self.header if name.strip())
        return f"Its columns were read as {quoted(names)}."
