"""Where a table comes from, and what its user says about its columns."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from pipelines.tables.cells import Table
from pipelines.tables.formats import open_table
from pipelines.tables.formats.grid import Expected, name_key
from pipelines.tables.formats.typed import table_of
from pipelines.tables.formats.workbook import ENDINGS as WORKBOOKS
from schemas.errors import UserError
from schemas.fields import Code
from schemas.options import MappedReading, ModelReading, Reading
from schemas.options import TableData as TableData
from schemas.text.messages import Option
from scoring.storage.paths import expanded


@dataclass(frozen=True, eq=False)
class TableSource:
    """A file or a DataFrame, with the options for reading it."""

    data: TableData = field(repr=False)
    encoding: str = "utf-8"
    sheet: str | None = None
    # For a field, the column that holds it: "COLUMN", "COLUMN:UNIT" or "COLUMN:CODE=LABEL,...".
    mapping: Mapping[str, str] = field(default_factory=dict)
    # For a field, the value that every row has.
    constants: Mapping[str, Code | None] = field(default_factory=dict)
    # Without it, a yes/no column that nothing reads raises a question about the model's exclusions.
    all_eligible: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.data, str | os.PathLike | pd.DataFrame):
            given = type(self.data).__name__
            raise UserError(f"A table is a pandas DataFrame or a file's path, not a {given}.")
        if self.sheet is not None and not (self.path and self.path.suffix.lower() in WORKBOOKS):
            raise UserError("The table is no workbook, so leave out ", Option("sheet"), ".")

    @classmethod
    def of(cls, data: TableData, options: Reading) -> Self:
        """The table as a command's options describe it."""
        mapping = options.map if isinstance(options, MappedReading) else None
        source = cls(data, options.encoding, options.sheet, mapping or {})
        if isinstance(options, ModelReading):
            return replace(source, constants=options.set or {}, all_eligible=options.all_eligible)
        return source

    @property
    def path(self) -> Path | None:
        """The file, or None for a DataFrame."""
        return None if isinstance(self.data, pd.DataFrame) else expanded(self.data)

    @property
    def mapped_names(self) -> list[str]:
        """The names that the columns in `mapping` may have."""
        return [name for text in self.mapping.values() for name in (text, text.split(":")[0])]

    def open(self, names: Iterable[str], header: Sequence[str] = ()) -> Table:
        """Opens the table, whose header is the row that has most of `names`.

        `header` names the columns of a file that has no such row.
        """
        if isinstance(self.data, pd.DataFrame):
            return table_of(self.data)
        keys = frozenset(map(name_key, (*names, *self.mapped_names)))
        expected = Expected(keys, self.encoding, header, self.sheet)
        return open_table(expanded(self.data), expected)

    def sha256(self) -> str:
        """A digest of the file's bytes, or of the DataFrame's names and cells."""
        if self.path:
            with self.path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        table = self.open(())
        digest = hashlib.sha256(repr(table.header).encode())
        for cells in table.batches():
            for column in cells.columns:
                digest.update("\0".join([*column.to_pylist(), ""]).encode())
        return digest.hexdigest()
