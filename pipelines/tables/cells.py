"""A table as text, whatever its format, so that one set of rules reads them all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables import limits
from schemas.arrays import Ints, Mask
from schemas.errors import UserError
from schemas.fields import normalise

Texts: TypeAlias = Any  # an Arrow array of strings, without nulls

BATCH_CELLS = 1_000_000
# Each column of each batch has a fixed cost, so a wide table's batches must not be too short.
MIN_BATCH_ROWS = 4_000


class Distinct(NamedTuple):
    """A column's different texts, trimmed, and which of them each row has."""

    texts: Texts
    of_row: Ints

    @classmethod
    def of(cls, column: Texts) -> Self:
        encoded = column.dictionary_encode()
        return cls(pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy())

    def tokens(self) -> list[str]:
        """Each of the texts, normalised."""
        return [normalise(text) for text in self.texts.to_pylist()]


@dataclass(frozen=True)
class Cells:
    """Some rows of a table, exactly as they were typed."""

    columns: Sequence[Texts]
    # Each row's number, as a spreadsheet would show it.
    rows: Ints
    # Rows whose cells do not line up with the header.
    ragged: Mask
    _distinct: dict[int, Distinct] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    def distinct(self, place: int) -> Distinct:
        if place not in self._distinct:
            self._distinct[place] = Distinct.of(self.columns[place])
        return self._distinct[place]

    def holding(self, place: int, token: str) -> Mask:
        """The rows whose cell is this lower-case word."""
        texts, of_row = self.distinct(place)
        return as_mask(pc.equal(pc.utf8_lower(texts), token))[of_row]

    def codes(self) -> Ints:
        """A number for each cell, which is the same within a column for the same text."""
        return np.column_stack([self.distinct(place).of_row for place in range(len(self.columns))])

    @classmethod
    def numbered(cls, columns: Sequence[Texts], first: int) -> Self:
        """Consecutive rows, none of which is ragged."""
        count = len(columns[0])
        return cls(columns, np.arange(first, first + count), np.zeros(count, dtype=bool))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of all the parts, in order."""
        by_column = zip(*(part.columns for part in parts), strict=True)
        return cls(
            [pa.concat_arrays(pieces) for pieces in by_column],
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.ragged for part in parts]),
        )

    def only(self, kept: Mask) -> Self:
        if kept.all():
            return self
        mask = pa.array(kept)
        return type(self)(
            [c.filter(mask) for c in self.columns], self.rows[kept], self.ragged[kept]
        )


@dataclass(frozen=True)
class Table:
    """An open table, which can be gone through once."""

    header: Sequence[str]
    parts: Iterable[Cells]
    # No fewer than the rows, and known beforehand, so that too large a table is refused unread.
    length: int
    # Whether the format makes the point in 1.234 a decimal mark.
    decimal_point: Literal["always", "usually", "unknown"] = "always"
    # Where a file has value labels, its cells hold them. By column, this has each label's code.
    codes: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    # What the reader should be told, such as which sheet this is.
    notes: Sequence[str] = ()
    # A DataFrame's rows are answered by position, so none may be skipped.
    keeps_empty_rows: bool = False

    def __post_init__(self) -> None:
        limits.require_within(limits.MAX_COLUMNS, len(self.header), "columns")
        limits.require_within(limits.MAX_ROWS, self.length, "rows")
        if not self.header:
            raise UserError("The file holds no table: export it again.")

    def batches(self) -> Iterator[Cells]:
        """The rows that hold anything, in batches of a bounded size."""
        size = max(BATCH_CELLS // len(self.header), MIN_BATCH_ROWS)
        is_empty = True
        for batch in _gathered(self.parts, size):
            filled = batch if self.keeps_empty_rows else _with_data(batch, self.header)
            if len(filled):
                is_empty = False
                yield filled
        if is_empty:
            raise UserError("The table has no rows under its header: export it again.")

    def whole(self) -> Cells:
        """All the rows that hold anything, at once."""
        limits.require_within(limits.MAX_CELLS, self.length * len(self.header), "cells")
        return Cells.joined(list(self.batches()))


def as_mask(flags: Any) -> Mask:
    """An Arrow array of booleans, for NumPy."""
    mask: Mask = flags.to_numpy(zero_copy_only=False, writable=True)
    return mask


def _gathered(parts: Iterable[Cells], size: int) -> Iterator[Cells]:
    waiting: list[Cells] = []
    for part in parts:
        waiting.append(part)
        if sum(map(len, waiting)) >= size:
            yield Cells.joined(waiting)
            waiting = []
    if waiting:
        yield Cells.joined(waiting)


def _with_data(cells: Cells, header: Sequence[str]) -> Cells:
    """Skips empty rows, and the header again, as files that were joined have it."""
    found = np.zeros(len(cells), dtype=bool)
    for wanted in ([""] * len(header), header):
        rows = np.arange(len(cells))
        for column, text in zip(cells.columns, wanted, strict=True):
            trimmed = pc.utf8_trim_whitespace(column.take(rows))
            rows = rows[as_mask(pc.equal(trimmed, text.strip()))]
            if not rows.size:
                break
        found[rows] = True
    return cells.only(~found)
