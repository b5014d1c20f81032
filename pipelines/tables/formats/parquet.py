"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipelines.tables.cells import MIN_BATCH_ROWS, Cells, Table
from pipelines.tables.formats.grid import Expected
from pipelines.tables.formats.typed import as_texts


@contextmanager
def open_table(path: Path, expected: Expected) -> Iterator[Table]:
    """Reads the file a few thousand rows at a time."""
    import pyarrow.parquet as pq  # Few tables need it.

    with path.open("rb") as handle, pq.ParquetFile(handle, pre_buffer=False) as file:
        yield Table(file.schema_arrow.names, _parts(file), file.metadata.num_rows)


def _parts(file: Any) -> Iterator[Cells]:
    number = 1
    for batch in file.iter_batches(MIN_BATCH_ROWS):
        yield Cells.numbered(list(map(as_texts, batch.columns)), number, len(batch))
        number += len(batch)
