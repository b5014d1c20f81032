"""Excel workbooks. A formula is read as the value that Excel last saved for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import HEADER_WITHIN_ROWS, Expected, Row, find_header, parts_of
from schemas.errors import UserError


@contextmanager
def open_table(path: Path, expected: Expected) -> Iterator[Table]:
    with (
        path.open("rb") as file,
        CalamineWorkbook.from_filelike(file) as book,
    ):
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    found = [
        (find_header(list(islice(_rows(sheet), HEADER_WITHIN_ROWS)), expected), sheet)
        for sheet in sheets
        if sheet.height > 1
    ]
    if not found:
        raise UserError("The workbook has no sheet with rows under a header: export it again.")
    found.sort(key=lambda pair: pair[0].fit, reverse=True)
    header, sheet = found[0]
    if header.fit[0] and len(found) > 1 and found[1][0].fit == header.fit:
        raise UserError(
            f"The sheets {sheet.name!r} and {found[1][1].name!r} both hold such a table: "
            "save the one you mean as a file of its own."
        )
    yield Table(header.names, parts_of(_rows(sheet), header), sheet.height, "unknown")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    for row in sheet.iter_rows():
        yield [_number(cell) if isinstance(cell, float) else str(cell) for cell in row]


def _number(cell: float) -> str:
    if cell.is_integer() and abs(cell) <= 2**53:
        return f"{cell:.0f}"
    # Excel shows 15 digits, and the rest is the noise of binary arithmetic.
    text = f"{cell:.15g}"
    # Only a text cell can mean 1025 by 1.025.
    return f"{text}0" if text[-4:-3] == "." else text
