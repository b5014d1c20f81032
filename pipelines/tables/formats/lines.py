"""Reads the lines of a text file, packed or not, and splits them into cells."""

import csv
import gzip
import io
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables import limits
from pipelines.tables.cells import Cells
from pipelines.tables.formats.grid import Header, Row, cells_of, part_of, rows_in_a_part
from schemas.errors import UserError

if TYPE_CHECKING:
    from _csv import Reader

_TEXT_ENDINGS = (".csv", ".tsv", ".txt", ".data")


def text_lines(path: Path, encoding: str) -> Iterator[str]:
    """Each with its own ending, and the first without a byte order mark."""
    with io.TextIOWrapper(unpacked(path), encoding, newline="") as text:
        yield text.readline().removeprefix("\ufeff")
        yield from text


def unpacked(path: Path) -> IO[bytes]:
    """Opens a plain file, a gzipped one, or the one text table in a zip archive."""
    if path.suffix.lower() == ".gz":
        return io.BufferedReader(gzip.open(path))
    if path.suffix.lower() != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(_TEXT_ENDINGS)
            # macOS adds a hidden companion to each file.
            and not PurePosixPath(member.filename).name.startswith(".")
        ]
        members = [m for m in members if not m.filename.lower().endswith(".txt")] or members
        if len(members) != 1:
            raise UserError(
                f"{path.name} holds {len(members)} CSV files, not one: unpack the one you mean."
            )
        limits.require_within(limits.MAX_BYTES, members[0].file_size, "bytes")
        try:
            return archive.open(members[0])  # It outlives the block.
        except RuntimeError as error:  # A password, or a compression that Python lacks.
            raise zipfile.BadZipFile from error


def split_lines(lines: Iterator[str], delimiter: str, header: Header) -> Iterator[Cells]:
    """The rows under the header, in parts."""
    above = _reader(lines, delimiter)
    for number in range(1, header.rows_above + 1):
        _next_row(above, number)
    number = header.rows_above + 1
    while block := list(islice(lines, rows_in_a_part(header))):
        part = _split_simply(block, delimiter, len(header.names), number)
        if part is None:
            # The block's last cell may go on in the next lines.
            reader, rows = _reader(chain(block, lines), delimiter), list[Row]()
            while reader.line_num < len(block):
                rows.append(_next_row(reader, number + len(rows)))
            part = part_of(rows, header, number)
        number += len(part)
        yield part


def _split_simply(lines: list[str], delimiter: str, width: int, number: int) -> Cells | None:
    """Several times faster, where each line is one whole row and each delimiter ends a cell."""
    texts = pc.ascii_rtrim(pa.array(lines, pa.string()), "\r\n")
    content = texts.buffers()[2].to_pybytes()
    if b'"' in content or b" " in content:
        mark = f"\\x{ord(delimiter):02x}"
        cell = f'("[^"{mark}]*"|[^" {mark}][^"{mark}]*|)'
        if not pc.all(pc.match_substring_regex(texts, f"^{cell}({mark}{cell})*$")).as_py():
            return None
        texts = pc.replace_substring(texts, '"', "")
    rows = pc.split_pattern(texts, delimiter)
    is_even = pc.all(pc.equal(pc.list_value_length(rows), width)).as_py()
    return cells_of(rows.flatten(), width, number) if is_even else None


def _reader(lines: Iterator[str], delimiter: str) -> "Reader":
    # Without `strict`, a stray quotation mark would swallow the patients after it.
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def _next_row(reader: "Reader", number: int) -> Row:
    try:
        return next(reader, [])
    except csv.Error:
        raise UserError(
            f"Row {number} has a quotation mark that is not closed at the end of its cell, "
            f"or a cell of over {csv.field_size_limit():,} characters: correct it."
        ) from None
