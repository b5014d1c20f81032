"""What delimited text and workbooks share: rows of cells, with a header somewhere near the top."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipelines.tables import limits
from pipelines.tables.cells import Cells
from schemas.fields import normalise

HEADER_WITHIN_ROWS = 50
# Few enough Python strings to stay in the processor's cache.
PART_CELLS = 50_000
MIN_PART_ROWS = 250

Row = Sequence[str]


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
    # Greater is likelier, between two readings of one file.
    fit: tuple[int, int]
    names: Row
    # How many rows come before the first patient.
    rows_above: int


def name_key(name: str) -> str:
    """What is left of a column's name when it is retyped as words.

    >>> name_key("Current smoker") == name_key("currentSmoker") == name_key("current-smoker")
    True
    """
    return normalise(name).replace(" ", "").replace("_", "").replace("-", "")


def holds_values(row: Row) -> bool:
    """Whether a row looks like a patient's rather than like column names."""
    return sum(cell.strip()[:1].isdigit() for cell in row) > len(row) / 4


def find_header(top: Sequence[Row], expected: Expected) -> Header:
    """The first row with the most expected names. A lone cell above wider rows is a title."""
    limits.require_within(limits.MAX_COLUMNS, max(map(len, top), default=0), "columns")
    filled = [sum(bool(cell.strip()) for cell in row) for row in top]
    fewest = min(2, max(filled, default=0))
    places = [i for i, count in enumerate(filled) if count >= fewest]
    if not places:
        return Header((0, 0), [], 0)
    known = {i: len(expected.names.intersection(map(name_key, top[i]))) for i in places}
    place = max(known, key=known.__getitem__)
    row = top[place]
    if not known[place] and holds_values(row) and len(row) == len(expected.header):
        return Header((1, len(row)), expected.header, place)
    return Header((known[place], len(row)), row, place + 1)


def parts_of(rows: Iterator[Row], header: Header) -> Iterator[Cells]:
    """Turns all of a file's rows into columns."""
    width, number = len(header.names), header.rows_above + 1
    rows = islice(rows, header.rows_above, None)
    while part := list(islice(rows, max(PART_CELLS // width, MIN_PART_ROWS))):
        lengths = np.fromiter(map(len, part), np.intp, len(part))
        ragged = np.zeros(len(part), dtype=bool)
        for i in np.flatnonzero(lengths != width).tolist():
            row = part[i]
            # Only empty cells may be added, or left off where the header is empty too.
            ragged[i] = any(cell.strip() for cell in (*row[width:], *header.names[len(row) :]))
            if ragged[i] and len(row) > width:  # the row is refused, but none of it is lost
                row = [*row[: width - 1], ",".join(row[width - 1 :])]
            part[i] = [*row[:width], *[""] * (width - len(row))]
        flat = pa.array(part, pa.list_(pa.string(), width)).flatten()
        by_column = flat.take(np.arange(len(flat)).reshape(-1, width).T.ravel())
        columns = [by_column.slice(j * len(part), len(part)) for j in range(width)]
        yield Cells(columns, np.arange(number, number + len(part)), ragged)
        number += len(part)
