"""Workbooks. A formula is read as the value that was last saved for it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import (
    HEADER_WITHIN_ROWS,
    Expected,
    Header,
    Row,
    find_header,
    parts_of,
)
from schemas.errors import QuestionsError, UserError
from schemas.fields import normalise
from schemas.text.messages import Option, Question
from schemas.text.phrases import counted, quoted

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read(path: Path, expected: Expected) -> Table:
    """Reads the sheet that the user named, or else the only one that holds such a table."""
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = _sheet_names(book, expected.sheet)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    sheets = [sheet for sheet in sheets if sheet.height > 1]
    if not sheets:
        raise UserError("The workbook has no sheet with rows under a header: export it again.")
    headers = [find_header(list(islice(_rows(s), HEADER_WITHIN_ROWS)), expected) for s in sheets]
    header, sheet = _choose(headers, sheets)
    others = [other.name for other in sheets if other is not sheet]
    notes = [f"Read the sheet {sheet.name!r}, and not {quoted(others)}."] if others else []
    return Table(header.names, parts_of(_rows(sheet), header), sheet.height, "unknown", notes=notes)


def _sheet_names(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    found = [wanted] if wanted in names else [n for n in names if normalise(n) == normalise(wanted)]
    if not found:
        raise UserError(f"The workbook has no sheet {wanted!r}: choose from {quoted(names)}.")
    return found


def _choose(headers: list[Header], sheets: list[CalamineSheet]) -> tuple[Header, CalamineSheet]:
    found = list(zip(headers, sheets, strict=True))
    most = max(header.known for header in headers)
    # A code book also has a column's name in it, but as one row of its own table.
    plausible = [(h, s) for h, s in found if 2 * h.known >= most > 0 and not h.is_listed]
    if len(plausible) > 1:
        sizes = (counted(s.total_height + 1 - h.rows_above, "row") for h, s in plausible)
        each = ", ".join(
            f"{s.name!r} ({size})" for (_, s), size in zip(plausible, sizes, strict=True)
        )
        example = Option("sheet", plausible[0][1].name)
        text = f"Which sheet is meant? Each of {each} holds such a table. Name one, as in "
        otherwise = ", or put all their rows on one."
        raise QuestionsError([Question("sheet", [], text, example, otherwise)])
    return max(plausible or found, key=lambda pair: pair[0].fit)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    """A cell that is merged down several rows gives its value to each."""
    left = sheet.start[1] if sheet.start else 0
    ends: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        if bottom > top and 0 <= column - left < sheet.width:
            ends[top][column - left] = bottom
    merged: dict[int, tuple[str, int]] = {}
    for number, cells in enumerate(sheet.iter_rows()):
        row = [_number(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        for place, (text, bottom) in merged.items():
            if number <= bottom:
                row[place] = text
        merged |= {place: (row[place], bottom) for place, bottom in ends.get(number, {}).items()}
        yield row


def _number(cell: float) -> str:
    if cell.is_integer() and abs(cell) <= 2**53:
        return f"{cell:.0f}"
    # Excel shows 15 digits, and the rest is the noise of binary arithmetic.
    text = f"{cell:.15g}"
    # Only a text cell can mean 1025 by 1.025.
    return f"{text}0" if text[-4:-3] == "." else text
