"""Tables that come with types: DataFrames and Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import BATCH_CELLS, MIN_BATCH_ROWS, Cells, Table, Texts
from pipelines.tables.formats.grid import Expected


def table_of(frame: pd.DataFrame) -> Table:
    """A DataFrame as a table. Its index counts as a column if it has a name, as a key would."""
    header = [_name_of(column) for column in frame.columns]
    named = {i: str(name) for i, name in enumerate(frame.index.names) if name is not None}
    levels = [level for level, name in named.items() if name not in header]
    header += [named[level] for level in levels]
    return Table(header, _numbered(_parts(frame, levels)), len(frame), keeps_empty_rows=True)


def read_parquet(path: Path, _: Expected) -> Table:
    """Reads the file a few thousand rows at a time."""
    import pyarrow.parquet as pq  # Few tables need it.

    file = pq.ParquetFile(pa.OSFile(bytes(path)), pre_buffer=False)

    def parts() -> Iterator[list[Texts]]:
        for batch in file.iter_batches(MIN_BATCH_ROWS):
            batch.validate(full=True)  # Nothing else checks that its text is UTF-8.
            yield list(map(as_texts, batch.columns))

    return Table(file.schema_arrow.names, _numbered(parts()), file.metadata.num_rows)


def as_texts(column: Any) -> Texts:
    """Any Arrow array as text. A number keeps every digit, and a duration is given in days."""
    if pa.types.is_duration(column.type):
        days = as_texts(pa.array(column.to_pandas() / pd.Timedelta(days=1)))
        return pc.if_else(column.is_null(), "", pc.binary_join_element_wise(days, "days", " "))
    if pa.types.is_float64(column.type):
        # Few measurements differ, and writing a float is slow.
        encoded = column.dictionary_encode()
        return encoded.dictionary.cast(pa.string()).take(encoded.indices).fill_null("")
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, records and raw bytes.
        return pa.array(["" if x is None else str(x) for x in column.to_pylist()], pa.string())


def _name_of(column: object) -> str:
    return " ".join(map(str, column)).strip() if isinstance(column, tuple) else str(column)


def _numbered(parts: Iterator[list[Texts]]) -> Iterator[Cells]:
    number = 1
    for columns in parts:
        yield Cells.numbered(columns, number)
        number += len(columns[0])


def _parts(frame: pd.DataFrame, levels: list[int]) -> Iterator[list[Texts]]:
    size = max(BATCH_CELLS // max(frame.shape[1], 1), MIN_BATCH_ROWS)
    for start in range(0, len(frame), size):
        part = frame.iloc[start : start + size]
        columns = [column for _, column in part.items()]
        columns += [part.index.get_level_values(level).to_series() for level in levels]
        yield list(map(_texts_of, columns))


def _texts_of(column: pd.Series) -> Texts:
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels, codes = _texts_of(column.cat.categories.to_series()), column.cat.codes.to_numpy()
        return labels.take(pa.array(codes, mask=codes < 0)).fill_null("")
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        # pandas reads a SAS file's text as bytes.
        cells = [x.decode(errors="replace") if isinstance(x, bytes) else x for x in column]
        column = pd.Series(cells, dtype=object)
    if column.dtype.kind not in "biufmM":
        column = column.astype("string")
    return as_texts(pa.chunked_array(pa.array(column)).combine_chunks())
