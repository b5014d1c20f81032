"""Parquet files, and any other table that comes with types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipelines.tables.cells import MIN_BATCH_ROWS, Cells, Table, Texts
from pipelines.tables.formats.grid import Expected


@contextmanager
def open_table(path: Path, expected: Expected) -> Iterator[Table]:
    with path.open("rb") as handle, pq.ParquetFile(handle, pre_buffer=False) as file:
        yield Table(file.schema_arrow.names, _parts(file), file.metadata.num_rows)


def as_texts(column: Any) -> Texts:
    """Any Arrow array as text. A number keeps every digit."""
    try:
        texts = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, records and raw bytes.
        texts = pa.array([None if x is None else str(x) for x in column.to_pylist()], pa.string())
    return texts.fill_null("")


def _parts(file: Any) -> Iterator[Cells]:
    number = 1
    for batch in file.iter_batches(MIN_BATCH_ROWS):
        rows = np.arange(number, number + len(batch))
        yield Cells([as_texts(c) for c in batch.columns], rows, np.zeros(len(rows), dtype=bool))
        number += len(batch)
