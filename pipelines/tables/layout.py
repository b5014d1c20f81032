"""The one step that turns any table into one row for each patient and moment of prediction."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pipelines.tables import joining
from pipelines.tables.cells import Cells
from pipelines.tables.groups import find_copies, number_patients, read_keys
from pipelines.tables.header import HeaderIndex
from pipelines.tables.layout_questions import (
    choices_in,
    on_event_date,
    on_events_at_entry,
    on_repeated_key,
)
from pipelines.tables.outcomes import OutcomeReader, RowOutcomes
from pipelines.tables.values import ValueReader
from pipelines.tables.whole import WholeTable
from schemas.arrays import Ints, Mask
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import Code, normalise
from schemas.text.messages import Option, Question
from schemas.text.phrases import counted, quoted
from scoring.statistics.outcome import EVENT

COPY = "that only repeat another row of the same patient"
LATER_ROW = "from later visits, whose outcome went to the patient's first row"
LATER_INTERVAL = "of later intervals, which were joined to the patient's first"
AT_ENTRY = "whose event was at time 0"


class Layout(NamedTuple):
    """What the user has said about a table's rows. These are keys of a definition."""

    group: str | None
    blank_group: str | None
    join_rows: bool | None
    rows: str | None
    where: Mapping[str, Code]

    @classmethod
    def of(cls, definition: Definition) -> Self:
        return cls(*(getattr(definition, key) for key in cls._fields))


@dataclass(frozen=True)
class LaidOut:
    """The rows that stand for a patient. While there are `questions`, they are only a stand-in."""

    cells: Cells
    # Where each stands among the table's rows of data.
    position: Ints
    key: NDArray[np.object_] | None
    # Numbers each row's patient.
    patients: Ints
    outcomes: RowOutcomes
    # The numbers in the file of the other rows, by reason.
    left_out: dict[str, Ints] = field(default_factory=dict)
    questions: list[Question] = field(default_factory=list)

    def without(self, rows: Mask, reason: str) -> Self:
        if not rows.any():
            return self
        kept = ~rows
        return replace(
            self,
            cells=self.cells.only(kept),
            position=self.position[kept],
            key=None if self.key is None else self.key[kept],
            patients=self.patients[kept],
            outcomes=self.outcomes.only(kept),
            left_out=self.left_out | {reason: self.cells.rows[rows]},
        )


def lay_out(cells: Cells, layout: Layout, reader: OutcomeReader) -> LaidOut:
    """Selects rows, drops copies and joins each patient's rows, and then checks what is left."""
    outcome, key = reader.outcome, None
    if layout.group and (place := reader.index.find([layout.group])) is not None:
        key = read_keys(cells.columns[place], fill_down=layout.blank_group == "above")
        key[cells.ragged] = ""
    _require_fit(layout, reader, has_key=key is not None)
    everyone = np.arange(len(cells))
    patients = everyone if key is None else number_patients(key)
    laid = LaidOut(cells, everyone, key, patients, RowOutcomes(np.zeros(len(cells)), None))

    for name, value in layout.where.items():
        others = ~_having(laid.cells, reader.index, reader.values, name, value)
        laid = laid.without(others, f"whose {name!r} is not {str(value)!r}")
    if key is not None or outcome.time:
        laid = laid.without(find_copies(laid.cells, None if key is None else laid.patients), COPY)

    laid = _joined(laid, layout, reader)
    reader.misreads.refuse_if_many(len(laid.cells))
    status, years = laid.outcomes
    if years is None:
        return laid
    questions = [*laid.questions, *on_event_date(laid.cells, reader, status)]
    at_entry = (status == EVENT) & (years == 0)
    if outcome.events_at_entry == "drop":
        laid = laid.without(at_entry, AT_ENTRY)
    elif not outcome.events_at_entry and at_entry.any():
        questions += on_events_at_entry(outcome, int(at_entry.sum()), int(np.sum(status == EVENT)))
        reader.notes.append(f"The event is at time 0 in {counted(int(at_entry.sum()), 'row')}.")
    return replace(laid, questions=questions)


def selected(table: WholeTable, where: Mapping[str, Code]) -> Cells:
    """The rows that `where` keeps."""
    cells = table.cells
    for name, value in where.items():
        cells = cells.only(_having(cells, table.index, table.values, name, value))
    return cells


def _having(cells: Cells, index: HeaderIndex, values: ValueReader, name: str, value: Code) -> Mask:
    """The rows in which a column has this value. There must be some."""
    place, wanted = index.require([name]), normalise(value)
    distinct = cells.distinct(place)
    tokens = values.codes({wanted}, cells, place, ())
    rows: Mask = np.array([token == wanted for token in tokens])[distinct.of_row]
    if not rows.any():
        choices = choices_in(distinct)
        raise UserError(
            f"No row has {str(value)!r} in {name!r}: correct ",
            Option("where"),
            f", choosing from {quoted(choices)}." if choices else ".",
        )
    return rows | cells.ragged


def _require_fit(layout: Layout, reader: OutcomeReader, *, has_key: bool) -> None:
    is_in_intervals = layout.rows == "intervals"
    if layout.join_rows and layout.rows:
        raise UserError("Give ", Option("rows"), " or ", Option("join_rows"), ", not both.")
    if is_in_intervals and len(reader.outcome.time_columns) != 2:
        raise UserError(
            "Name the start and the end of each interval, as in ",
            Option("time", ("START", "END")),
            ".",
        )
    if (layout.join_rows or is_in_intervals) and not has_key:
        raise UserError(
            "Rows cannot be joined without the column that identifies a patient: name it with ",
            Option("group"),
            " (`group` in a definition).",
        )


def _joined(laid: LaidOut, layout: Layout, reader: OutcomeReader) -> LaidOut:
    """Reads the outcomes, and gives each patient's to the row that has their inputs."""
    cells, patients, status = laid.cells, laid.patients, reader.status(laid.cells)
    # An unknown code must not pass for a row without an outcome.
    reader.misreads.refuse_if_many(len(cells))
    later, reason = np.zeros(len(cells), dtype=bool), LATER_ROW
    if layout.join_rows:
        cells, status, later = joining.join_forms(cells, patients, status, reader)
    span, questions = reader.span(cells, status), []
    if span and layout.rows == "intervals":
        span, status, later = joining.join_intervals(cells, patients, status, span)
        reason = LATER_INTERVAL
    status[later] = np.nan
    known = ~np.isnan(status)
    if span and layout.rows == "visits":
        joining.require_different_moments(cells, patients, status, span)
    elif span and layout.group and np.bincount(patients[known], minlength=1).max() > 1:
        questions.append(on_repeated_key(cells.only(known), reader, patients[known], layout.group))
    outcomes = RowOutcomes(status, reader.years(span, status) if span else None)
    return replace(laid, outcomes=outcomes, questions=questions).without(later, reason)
