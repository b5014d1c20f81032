"""What delimited text and workbooks share: rows of cells, with a header somewhere near the top."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipelines.tables import limits
from pipelines.tables.cells import Cells, Texts
from schemas.fields import UNMEASURED_TOKENS, normalise

HEADER_WITHIN_ROWS = 50
# Few enough Python strings to stay in the processor's cache.
PART_CELLS = 50_000
MIN_PART_ROWS = 250

Row = Sequence[str]
# A number, a date or the like. A name such as "10-year risk" has letters.
_VALUE = re.compile(r"[\s<>+-]*[.,]?\d[\d\s.,:/%+-]*")


@dataclass(frozen=True)
class Expected:
    """What is known of a table before it is opened."""

    # The `name_key` of column names, by which the header is told from a title above it.
    names: frozenset[str]
    encoding: str = "utf-8"
    # The columns of a file that has no header.
    header: Sequence[str] = ()
    sheet: str | None = None


class Header(NamedTuple):
    """The names of a table's columns, and where they were found."""

    names: Row
    # How many rows come before the first patient.
    rows_above: int = 0
    # How many of the expected names it has.
    known: int = 0
    # Whether it seems to be one entry in a list of names, such as a code book.
    is_listed: bool = False

    @property
    def fit(self) -> tuple[int, int]:
        """Greater is likelier, between two readings of one file."""
        return self.known, _filled(self.names)


def name_key(name: str) -> str:
    """What is left of a column's name when it is retyped as words.

    >>> name_key("Current smoker") == name_key("currentSmoker") == name_key("current-smoker")
    True
    """
    return normalise(name).replace(" ", "").replace("_", "").replace("-", "")


def holds_values(row: Row) -> bool:
    """Whether a row looks like a patient's rather than like column names."""
    return sum(map(_is_value, row)) > len(row) / 4


def find_header(top: Sequence[Row], expected: Expected) -> Header:
    """The first row with the most expected names. A lone cell above wider rows is a title."""
    limits.require_within(limits.MAX_COLUMNS, max(map(len, top), default=0), "columns")
    filled = list(map(_filled, top))
    fewest = min(2, max(filled, default=0))
    places = [i for i, count in enumerate(filled) if count >= fewest]
    if not places:
        return Header([])
    known = {i: len(expected.names.intersection(map(name_key, top[i]))) for i in places}
    place = max(known, key=known.__getitem__)
    first, row = place, top[place]
    if not known[place] and holds_values(row) and len(row) == len(expected.header):
        return Header(expected.header, place, 1)
    if _is_second_row(*top[place : place + 3]):
        place += 1
        row = _combined(row, top[place])
    elif place - 1 in places and not any(map(_is_value, top[place - 1])):
        row = _combined(top[place - 1], row)
    count = len(expected.names.intersection(map(name_key, row)))
    is_listed = count == 1 and max(filled[:first], default=0) >= _filled(row)
    return Header(row, place + 1, count, is_listed)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def _is_second_row(upper: Row, lower: Row = (), patient: Row = ()) -> bool:
    """Whether `upper` has titles that span several columns, whose own names are in `lower`."""
    spanned = [
        i
        for i in range(1, min(len(upper), len(lower), len(patient)))
        if upper[i].strip() in ("", upper[i - 1].strip()) and lower[i].strip()
    ]
    has_numbers_below = any(
        _is_value(cell) and normalise(name) not in UNMEASURED_TOKENS
        for name, cell in zip(lower, patient, strict=False)
    )
    return bool(spanned) and has_numbers_below and not any(map(_is_value, lower))


def _combined(upper: Row, lower: Row) -> Row:
    """The lower names. One that is blank takes the name above, and a repeated one its title."""
    upper = [*upper[: len(lower)], *[""] * (len(lower) - len(upper))]
    counts, names, title = Counter(map(normalise, lower)), [], ""
    for above, name in zip(upper, lower, strict=True):
        title = above if above.strip() else title  # A title spans the blank cells to its right.
        own = f"{title} {name}".strip() if counts[normalise(name)] > 1 else name
        names.append(own if name.strip() else above)
    return names


def rows_in_a_part(header: Header) -> int:
    """How many rows are turned into columns at a time."""
    return max(PART_CELLS // len(header.names), MIN_PART_ROWS)


def parts_of(rows: Iterator[Row], header: Header) -> Iterator[Cells]:
    """Turns all of a file's rows into columns, without those down to the header."""
    number = header.rows_above + 1
    rows = islice(rows, header.rows_above, None)
    while part := list(islice(rows, rows_in_a_part(header))):
        yield part_of(part, header, number)
        number += len(part)


def part_of(rows: list[Row], header: Header, number: int) -> Cells:
    """Rows of any length as columns. `number` is the first row's."""
    width = len(header.names)
    lengths = np.fromiter(map(len, rows), np.intp, len(rows))
    ragged = np.zeros(len(rows), dtype=bool)
    for i in np.flatnonzero(lengths != width).tolist():
        row = rows[i]
        # Only empty cells may be added, or left off where the header is empty too.
        ragged[i] = any(cell.strip() for cell in (*row[width:], *header.names[len(row) :]))
        if ragged[i] and len(row) > width:  # the row is refused, but none of it is lost
            row = [*row[: width - 1], ",".join(row[width - 1 :])]
        rows[i] = [*row[:width], *[""] * (width - len(row))]
    flat = pa.array(rows, pa.list_(pa.string(), width)).flatten()
    return replace(cells_of(flat, width, number), ragged=ragged)


def cells_of(flat: Texts, width: int, number: int) -> Cells:
    """Cells that come row by row, as columns. `number` is the first row's."""
    count = len(flat) // width
    by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
    return Cells.numbered([by_column.slice(j * count, count) for j in range(width)], number)
