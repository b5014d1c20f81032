"""One module for each family of file formats, all of which give a `Table`."""

import csv
import errno
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from pipelines.tables import limits
from pipelines.tables.cells import Cells, Table
from pipelines.tables.formats import delimited, json_lines, statistics, typed, workbook
from pipelines.tables.formats.grid import Expected
from pipelines.tables.formats.signatures import READABLE, refuse_other_formats
from schemas.errors import UserError
from schemas.text.messages import Option

# Any other ending is delimited text.
_READERS: dict[str, Callable[[Path, Expected], Table]] = {
    **dict.fromkeys(workbook.ENDINGS, workbook.read),
    **dict.fromkeys(statistics.READERS, statistics.read),
    **dict.fromkeys((".jsonl", ".ndjson"), json_lines.read),
    ".parquet": typed.read_parquet,
}
_DAMAGE = (
    zipfile.BadZipFile,
    OSError,
    NotImplementedError,
    zlib.error,
    EOFError,
    csv.Error,
    CalamineError,
    pa.ArrowInvalid,
    statistics.UnreadableFileError,
)


def open_table(path: Path, expected: Expected) -> Table:
    """Opens a file by its ending. Whatever goes wrong in reading it becomes a `UserError`."""
    if not path.is_file():
        raise UserError(f"There is no file {path}: check the path.")
    limits.require_within(limits.MAX_BYTES, path.stat().st_size, "bytes")
    try:
        "".encode(expected.encoding)
    except LookupError:
        raise UserError(
            f"There is no encoding {expected.encoding!r}: use one such as cp1252 or utf-16."
        ) from None
    with _explained(path, expected):
        refuse_other_formats(path)
        table = _READERS.get(path.suffix.lower(), delimited.read)(path, expected)

    def parts() -> Iterator[Cells]:
        with _explained(path, expected):
            yield from table.parts

    return replace(table, parts=parts())


@contextmanager
def _explained(path: Path, expected: Expected) -> Iterator[None]:
    """The libraries' own messages can quote a patient's row, so none is passed on."""
    try:
        yield
    except UnicodeError:
        raise UserError(
            f"{path.name} is not {expected.encoding.upper()} text: name its encoding, such as ",
            Option("encoding", "cp1252"),
            " or ",
            Option("encoding", "utf-16"),
            f". If it is no text at all, export it as {READABLE}.",
        ) from None
    except PermissionError as error:
        raise UserError(f"{error.filename} may not be opened: check its permissions.") from None
    except _DAMAGE as error:
        # A library's OSError has no number, unless a damaged offset made it seek before the start.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise UserError(
            f"{path.name} is damaged, locked with a password, or not what its ending says: "
            f"export it again as {READABLE}."
        ) from None
