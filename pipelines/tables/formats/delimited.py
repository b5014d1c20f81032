"""Text separated by commas, semicolons, tabs or bars, alone or in a zip archive."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Final

from pipelines.tables import limits
from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import HEADER_WITHIN_ROWS, Expected, Row, find_header, parts_of
from schemas.errors import UserError

DELIMITERS = ",;\t|"
BYTE_ORDER_MARK = "\ufeff"
_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".data")


@contextmanager
def open_table(path: Path, expected: Expected) -> Iterator[Table]:
    with path.open("rb") as file, _opened(file, expected) as table:
        yield table


@contextmanager
def open_zipped(path: Path, expected: Expected) -> Iterator[Table]:
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(_TEXT_ENDINGS)
            # macOS adds a hidden twin of each file.
            and not PurePosixPath(member.filename).name.startswith(".")
        ]
        members = [m for m in members if not m.filename.lower().endswith(".txt")] or members
        if len(members) != 1:
            raise UserError(
                f"{path.name} holds {len(members)} CSV files, not one: unpack the one you mean."
            )
        limits.require_within(limits.MAX_BYTES, members[0].file_size, "bytes")
        try:
            file = archive.open(members[0])
        except RuntimeError as error:  # A password, or a compression that Python lacks.
            raise zipfile.BadZipFile from error
        with file, _opened(file, expected) as table:
            yield table


@contextmanager
def _opened(file: IO[bytes], expected: Expected) -> Iterator[Table]:
    length = _count_lines(file)
    with io.TextIOWrapper(file, expected.encoding, newline="") as text:
        yield _table(text, length, expected)


def _table(text: IO[str], length: int, expected: Expected) -> Table:
    top = [text.readline().removeprefix(BYTE_ORDER_MARK), *islice(text, HEADER_WITHIN_ROWS)]
    headers = {mark: find_header(_top_rows(top, mark), expected) for mark in DELIMITERS}
    delimiter = max(headers, key=lambda mark: headers[mark].fit)
    header = headers[delimiter]
    parts = parts_of(_rows(chain(top, text), delimiter), header)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    decimal_point: Final = "unknown" if delimiter == ";" else "usually"
    return Table(header.names, parts, length - header.rows_above, decimal_point)


def _count_lines(file: IO[bytes]) -> int:
    lines, ended = 0, True
    while lines <= 2 * limits.MAX_ROWS and (block := file.read(2**20)):
        lines += max(block.count(b"\n"), block.count(b"\r"))
        ended = block.endswith((b"\n", b"\r"))
    file.seek(0)
    return lines + (not ended)


def _top_rows(lines: list[str], delimiter: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # Under the wrong delimiter, a wide row is one overlong cell.
        return []


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    # Without `strict`, a stray quotation mark would swallow the patients after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 0
    try:
        for row in reader:
            number += 1
            yield row
    except csv.Error:
        raise UserError(
            f"Row {number + 1} has a quotation mark that is not closed at the end of its cell, "
            f"or a cell of over {csv.field_size_limit():,} characters: correct it."
        ) from None
