"""`corisk.init`"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from corisk.api.arguments import Codes, Columns, checked
from schemas.fields import Code

if TYPE_CHECKING:
    from pipelines.drafting import Draft
    from pipelines.tables import TableData


@checked
def init(
    name: str,
    data: "TableData",
    *,
    target: str | int,
    positive: Codes | None = None,
    negative: Codes | None = None,
    time: str | int | Sequence[str | int] | None = None,
    time_unit: str | None = None,
    horizon: float | None = None,
    competing: Codes | None = None,
    exclude: Columns | None = None,
    keep: Columns | None = None,
    map: Mapping[str, str] | None = None,
    read_as: Mapping[str, Code | None] | None = None,
    group: str | Literal[False] | None = None,
    blank_group: str | None = None,
    join_rows: bool | None = None,
    site: str | None = None,
    date: str | None = None,
    date_order: str | None = None,
    subgroups: Columns | None = None,
    start_from: str | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
    force: bool = False,
) -> "Draft":
    """Draft the definition of the dataset `name` from a DataFrame or a file, ready for `train`.

    Returns what was decided about each column. Where a guess could change the result, nothing is
    written, and `QuestionsError` lists every question with the keyword that answers it.

    Args:
        target: The column that holds the outcome, or with `time` the status.
        positive: The target's values that mean the outcome, where that is not plain.
        negative: Its values that mean no outcome, or with `time` that follow-up ended without one.
        time: The column of follow-up time, or the columns of the first and the last date.
        time_unit: "days", "months" or "years".
        horizon: The number of years within which the event is predicted.
        competing: The target's values for events that rule the outcome out.
        exclude: Columns that are not known at the moment of prediction.
        keep: Columns that are ordinary inputs, whatever they look like.
        map: For a standard field, its "COLUMN", "COLUMN:UNIT" or "COLUMN:CODE=LABEL,...".
        read_as: For a "TEXT" or "COLUMN:TEXT", the number that it stands for, or "missing".
        group: The column that identifies a patient, or False if every row is another patient.
        blank_group: "above" if a row without a key continues the patient above, or else "alone".
        join_rows: Whether a patient's inputs are on an earlier row than their outcome.
        site: The column of each patient's hospital. Each site is then held out in turn.
        date: The column of each patient's date of entry, for validation on the latest patients.
        date_order: "dmy" or "mdy", where no date shows which.
        subgroups: Flags and categories by which the report divides the patients.
        start_from: An equation or a model that training is to extend.
        sheet: The sheet of a workbook.
        encoding: The encoding of a text file.
        force: Replace an earlier draft.
    """
    from pipelines.drafting import DraftOptions, OutcomeOptions, draft_dataset
    from pipelines.tables import TableSource
    from scoring.storage.settings import Settings

    outcome = OutcomeOptions(str(target), positive, time, time_unit, horizon, competing, negative)
    options = DraftOptions(
        name,
        outcome,
        exclude=exclude,
        keep=keep,
        read_as=read_as or {},
        group=group,
        blank_group=blank_group,
        join_rows=join_rows,
        site=site,
        date=date,
        date_order=date_order,
        subgroups=subgroups,
        start_from=start_from,
    )
    source = TableSource(data, encoding, sheet, map or {})
    return draft_dataset(source, options, Settings(), force=force)
