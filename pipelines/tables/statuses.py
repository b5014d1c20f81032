"""Reads a table of what has happened to each subject."""

from datetime import UTC, date, datetime, timedelta

import numpy as np

from pipelines.tables.cells import Distinct
from pipelines.tables.dates import read_dates
from pipelines.tables.loading import refuse_ragged
from pipelines.tables.source import TableSource
from pipelines.tables.whole import WholeTable
from schemas.errors import UserError

COLUMNS = ("subject", "status", "status_date")
STATUSES = ("event", "competing", "censored")


def read_statuses(source: TableSource, date_order: str | None) -> dict[str, tuple[str, date]]:
    """Each subject's status and its date. One bad row refuses the table."""
    table = WholeTable.read(source, COLUMNS)
    cells = table.cells
    refuse_ragged(cells)
    if absent := [name for name in COLUMNS if table.index.find([name]) is None]:
        raise UserError(
            f"The table has no column {absent[0]!r}. It needs {', '.join(COLUMNS)}, as `extract` "
            "writes them for an event."
        )
    subjects, statuses, dates = (cells.columns[table.index.require([name])] for name in COLUMNS)
    [days] = read_dates([dates], "status_date", date_order)
    # The user's today can be a day ahead of UTC's.
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    found: dict[str, tuple[str, date]] = {}
    distinct = Distinct.of(statuses)
    tokens = np.array(distinct.tokens(), dtype=object)[distinct.of_row].tolist()
    for row, subject, status, day in zip(
        cells.rows.tolist(), subjects.to_pylist(), tokens, days.tolist(), strict=True
    ):
        if not subject.strip():
            raise UserError(f"Row {row} has no subject.")
        if status not in STATUSES:
            raise UserError(f"Row {row}: the status must be one of {', '.join(STATUSES)}.")
        if day is None or day > tomorrow:
            raise UserError(f"Row {row}: status_date must be a date, and not in the future.")
        if found.setdefault(subject.strip(), (status, day)) != (status, day):
            raise UserError(f"Row {row} gives another outcome for an earlier row's subject.")
    return found
