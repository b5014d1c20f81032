"""One JSON object on each line. A key that a line lacks was not measured."""

import json
from collections.abc import Iterator
from pathlib import Path

from pipelines.tables import limits
from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import Expected, Header, parts_of
from pipelines.tables.formats.lines import text_lines
from schemas.errors import UserError

# Numbers stay as they were typed.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def read(path: Path, expected: Expected) -> Table:
    """The header has every key, in the order in which the lines bring them."""
    # Any line may bring a new key, so the header takes a pass of its own.
    keys: dict[str, object] = {}
    length = 0
    for record in _records(path, expected.encoding):
        length += 1
        keys.update(record)
        limits.require_within(limits.MAX_COLUMNS, len(keys), "columns")
        limits.require_within(limits.MAX_ROWS, length, "rows")
    rows = (
        [x if isinstance(x, str) else _text(x) for x in map(record.get, keys)]
        for record in _records(path, expected.encoding)
    )
    return Table(list(keys), parts_of(rows, Header(list(keys))), length)


def _text(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _records(path: Path, encoding: str) -> Iterator[dict[str, object]]:
    for number, line in enumerate(text_lines(path, encoding), start=1):
        try:
            record = _DECODER.decode(line.strip().removeprefix("\ufeff") or "{}")
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"Row {number} is not one JSON object: write one on each line.")
        yield record
