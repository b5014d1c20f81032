"""A table that is read once, and then serves every step of a command."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pipelines.tables.cells import Cells, Table
from pipelines.tables.decoding import names_in
from pipelines.tables.header import HeaderIndex
from pipelines.tables.source import TableSource
from pipelines.tables.values import ValueReader
from schemas.definition import Definition


@dataclass(frozen=True, kw_only=True)
class WholeTable(Table):
    """Its `parts` have been gone through, and `cells` are all the rows that hold anything."""

    source: TableSource
    cells: Cells

    @classmethod
    def read(cls, source: TableSource, names: Iterable[str], header: Sequence[str] = ()) -> Self:
        """`names` and `header` are as `TableSource.open` takes them."""
        table = source.open(names, header)
        return cls(**vars(table), source=source, cells=table.whole())

    @classmethod
    def read_for(cls, definition: Definition, source: TableSource, *more_names: str) -> Self:
        return cls.read(source, [*names_in(definition), *more_names], definition.source.header)

    @cached_property
    def index(self) -> HeaderIndex:
        return HeaderIndex(self.header, self.cells)

    @cached_property
    def values(self) -> ValueReader:
        return ValueReader(self, self.cells)
