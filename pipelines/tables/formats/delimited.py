"""Text separated by commas, semicolons, tabs, bars or spaces: plain, zipped or gzipped."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Final

from pipelines.tables import limits
from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import HEADER_WITHIN_ROWS, Expected, Header, Row, find_header
from pipelines.tables.formats.lines import split_lines, text_lines, unpacked

DELIMITERS = ",;\t|"


def read(path: Path, expected: Expected) -> Table:
    """Finds the delimiter and the header from the first lines."""
    length, text = _count_lines(path), text_lines(path, expected.encoding)
    top = list(islice(text, HEADER_WITHIN_ROWS + 1))
    lines: Iterator[str] = chain(top, text)
    if padding := _padding(top):
        top = [_without(padding, line) for line in top]
        lines = chain(top, (_without(padding, line) for line in text))
    headers = {mark: find_header(_top_rows(top, mark), expected) for mark in DELIMITERS}
    # Names hold spaces, so they separate columns only where nothing else does.
    if all(header.fit <= (0, 1) for header in headers.values()):
        headers[" "] = find_header(_top_rows(top, " "), expected)
    delimiter = max(headers, key=lambda mark: headers[mark].fit)
    header = headers[delimiter]
    if _has_row_names(top, header, delimiter):
        header = header._replace(names=["", *header.names])
    parts = split_lines(lines, delimiter, header)
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    decimal_point: Final = "unknown" if delimiter == ";" else "usually"
    return Table(header.names, parts, length - header.rows_above, decimal_point)


def _padding(top: Sequence[str]) -> str:
    """The delimiter that a spreadsheet left at the end of lines that it took for single cells."""
    for mark in DELIMITERS:
        cores = [line.rstrip("\r\n").rstrip(mark) for line in top]
        header = next((core for core in cores if any(other in core for other in DELIMITERS)), mark)
        if mark not in header and top[cores.index(header)].rstrip("\r\n").endswith(mark):
            # Under a title such as "Ward 3, May;;;", the mark is the real delimiter.
            return "" if sum(mark in core for core in cores) > len(cores) / 2 else mark
    return ""


def _without(padding: str, line: str) -> str:
    return line.rstrip("\r\n").rstrip(padding) + "\n"


def _has_row_names(top: list[str], header: Header, delimiter: str) -> bool:
    """R starts each row with its name, for which the header has no cell."""
    # The last of the lines may end in the middle of a cell.
    rows = [row for row in _top_rows(top, delimiter)[header.rows_above : HEADER_WITHIN_ROWS] if row]
    # A decimal comma also adds a cell to every row, but leaves the first one unquoted.
    is_quoted = all(line.startswith('"') for line in top if line.strip())
    return (
        all(len(row) == len(header.names) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and (is_quoted or (delimiter != "," and all(row[0].isdecimal() for row in rows)))
    )


def _count_lines(path: Path) -> int:
    lines, ended = 0, True
    with unpacked(path) as file:
        while lines <= 2 * limits.MAX_ROWS and (block := file.read(2**20)):
            lines += max(block.count(b"\n"), block.count(b"\r"))
            limits.require_within(limits.MAX_BYTES, file.tell(), "bytes")
            ended = block.endswith((b"\n", b"\r"))
    return lines + (not ended)


def _top_rows(lines: list[str], delimiter: str) -> list[Row]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # Under the wrong delimiter, a wide row is one overlong cell.
        return []
