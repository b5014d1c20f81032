"""The tables of a folder or a database, as batches of text."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import sqlalchemy as sql
from pyarrow import csv, parquet

from schemas.errors import UserError

_BATCH = 50_000
# The table's name, then perhaps a part's number.
_FILE = re.compile(r"([a-z_]+?)([._-](part)?[._-]?\d[\w-]*)?\.(parquet|[ct]sv(\.gz)?)")
# A column, and the only ids in it that are needed.
Wanted: TypeAlias = tuple[str, Sequence[int]] | None
# Each gives those of the columns that its table has, in lower case, and perhaps unwanted rows.
Tables: TypeAlias = dict[str, Callable[[list[str], Wanted], Iterator[pa.Table]]]


def tables_in(folder: Path) -> Tables:
    """A table's files may lie in a folder of its name."""
    files: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            files[path.name.lower().removesuffix(".parquet")] += sorted(path.glob("[!._]*"))
        elif named := _FILE.fullmatch(path.name.lower()):
            files[named[1]].append(path)
    return {table: partial(_read_files, paths) for table, paths in files.items() if paths}


def _read_files(paths: list[Path], columns: list[str], _: Wanted) -> Iterator[pa.Table]:
    for path in paths:
        read = _read_parquet if path.suffix.lower() == ".parquet" else _read_csv
        try:
            for batch in read(path, columns):
                names = [name.strip().lower() for name in batch.schema.names]
                yield pa.table([each.cast(pa.string()) for each in batch.columns], names)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            # Arrow's own message quotes the row.
            row = re.search(r"Row #(\d+)", str(error))
            raise UserError(
                f"{path.name} cannot be read{f' at row {row[1]}' if row else ''}: save it as "
                "Parquet, or as UTF-8 text with a cell for each column in every row."
            ) from None


def _read_parquet(path: Path, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with parquet.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if name.lower() in columns]
        yield from file.iter_batches(_BATCH, columns=names)


def _read_csv(path: Path, columns: list[str]) -> Iterator[pa.RecordBatch]:
    with pa.input_stream(path) as stream:
        header = stream.read(1 << 16).splitlines()[:1] or [b""]
    line = header[0].decode("utf-8-sig")
    delimiter = max(",\t;|", key=line.count)
    names = [name.strip('"') for name in line.split(delimiter)]
    names = [name for name in names if name.strip().lower() in columns]
    # Athena quotes nothing, and a concept's name may begin with a quotation mark.
    is_athenas = delimiter == "\t" and "concept_name" in columns and '"' not in line
    yield from csv.open_csv(
        path,
        csv.ReadOptions(use_threads=False, block_size=1 << 22),
        csv.ParseOptions(
            delimiter=delimiter, quote_char=False if is_athenas else '"', newlines_in_values=True
        ),
        csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
    )


def _select(
    connection: sql.Connection, schema: str | None, table: str, columns: list[str], wanted: Wanted
) -> Iterator[pa.Table]:
    with _explained(f"The table {table.lower()} cannot be read"):
        found = (each["name"] for each in sql.inspect(connection).get_columns(table, schema))
        own: dict[str, sql.ColumnClause[object]] = {
            each.lower(): sql.column(each) for each in found if each.lower() in columns
        }
        queries = [sql.select(sql.table(table, *own.values(), schema=schema))]
        if wanted and wanted[0] in own:
            key, ids = wanted
            parts = (ids[start : start + 1000] for start in range(0, len(ids), 1000))
            queries = [queries[0].where(own[key].in_(part)) for part in parts]
        for query in queries:
            for rows in connection.execute(query.execution_options(yield_per=_BATCH)).partitions():
                cells = (pa.array(each).cast(pa.string()) for each in zip(*rows, strict=True))
                yield pa.table(list(cells), list(own))


@contextmanager
def open_database(address: str) -> Iterator[Tables]:
    """It is sent nothing but SELECT."""
    with _explained("The database cannot be opened"):
        url, keys = sql.make_url(address), ("schema", "vocabulary_schema")
        schema, vocabulary = (url.normalized_query.get(key, (None,))[0] for key in keys)
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise UserError("The URL names no SQLite file: check its path.")
        engine = sql.create_engine(url.difference_update_query(keys), poolclass=sql.NullPool)
        connection = engine.connect()
    with connection:
        with _explained("The database's tables cannot be listed"):
            inspector = sql.inspect(connection)
            tables: Tables = {
                name.lower(): partial(_select, connection, place, name)
                for place, is_vocabulary in ((schema, False), (vocabulary or schema, True))
                for name in inspector.get_table_names(place) + inspector.get_view_names(place)
                if name.lower().startswith("concept") == is_vocabulary
            }
        yield tables


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """A driver's own message may quote a password or a row, so only its kind is told."""
    try:
        yield
    except (sql.exc.SQLAlchemyError, ImportError, ValueError, pa.ArrowException) as error:
        kind = type(getattr(error, "orig", error)).__name__
        raise UserError(
            f"{what} ({kind}): check the URL, its driver, and the account's right to SELECT."
        ) from None
