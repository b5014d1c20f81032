"""What only a table's owner can say about its rows and their follow-up."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from pipelines.tables.cells import Cells, Distinct
from pipelines.tables.dates import read_dates
from pipelines.tables.groups import is_filled
from pipelines.tables.outcomes import OutcomeReader
from schemas.arrays import Floats, Ints
from schemas.definition import OutcomeDefinition
from schemas.text.messages import Message, Option, Question
from schemas.text.phrases import counted, quoted
from scoring.statistics.outcome import EVENT

# A message shows a column's values only if they are few, and each is in many rows.
MOST_CHOICES, FEWEST_ROWS_OF_A_CHOICE = 30, 5
# Fewer events at time 0, in number or as a share of all events, can be the first day's own.
FEWEST_AT_ENTRY, LEAST_SHARE_AT_ENTRY = 5, 0.02
# The rows of this many patients show whether one column continues another.
COMPARED_PATIENTS = 2000


def choices_in(distinct: Distinct) -> list[str]:
    """The values by which rows could be chosen."""
    if len(distinct.texts) > MOST_CHOICES:
        return []
    is_common = np.bincount(distinct.of_row) >= FEWEST_ROWS_OF_A_CHOICE
    return list(filter(None, distinct.texts.filter(is_common).to_pylist()))


def find_intervals(cells: Cells, patients: Ints, ends: Iterable[int]) -> tuple[int, int] | None:
    """The places of a start and one of `ends`, if a patient's rows start where others end."""
    repeated = np.flatnonzero(np.bincount(patients) > 1)[:COMPARED_PATIENTS]
    rows = np.flatnonzero(np.isin(patients, repeated))
    pairs = [
        set(zip(patients[rows].tolist(), column.take(rows).to_pylist(), strict=True))
        for column in cells.columns
    ]
    later = len(rows) - len(repeated)
    for end in ends:
        for start, starts in enumerate(pairs):
            if later / 2 < len(starts & pairs[end]) <= later and len(starts) > later:
                return start, end
    return None


def on_repeated_key(cells: Cells, reader: OutcomeReader, patients: Ints, key: str) -> Question:
    """Asks what a patient's several rows are, with the columns that could tell them apart."""
    header, span = [name.strip() for name in reader.index.header], reader.outcome.time_columns
    if len(span) < 2:
        found = find_intervals(cells, patients, [reader.index.require(span)])
        span = (header[found[0]], header[found[1]]) if found else ("START", "END")
    columns, where = [key], Message("To use only some rows, say ", Option("where"))
    for place, name in enumerate(header):
        distinct = cells.distinct(place)
        if name not in (*span, *reader.outcome.columns) and (choices := choices_in(distinct)):
            pairs = pd.Series(patients * len(distinct.texts) + distinct.of_row)
            if pairs.is_unique:
                columns.append(name)
                text = f"If each {name!r} is another endpoint, which of {quoted(choices)} is meant?"
                where = Message(text, " Say so, as in ", Option("where", {name: choices[0]}))
                break
    repeated = counted(int(np.sum(np.bincount(patients) > 1)), "patient")
    return Question(
        "rows",
        columns,
        f"{key!r} repeats for {repeated}. What are a patient's several rows? ",
        where,
        ". If they are consecutive stretches of follow-up, say ",
        Option("rows", "intervals"),
        " with ",
        Option("time", span),
        ". If each is another moment of prediction, with its time counted from then, say ",
        Option("rows", "visits"),
        ". In a definition, the keys are `where` and `rows`.",
    )


def on_event_date(cells: Cells, reader: OutcomeReader, status: Floats) -> Iterator[Question]:
    """The question, if only patients with the event have a date that lies within follow-up."""
    outcome, events = reader.outcome, status == EVENT
    if outcome.event_date or len(outcome.time_columns) != 2 or not events.any():
        return
    span = [cells.columns[reader.index.require([name])] for name in outcome.time_columns]
    for name, column in zip(map(str.strip, reader.index.header), cells.columns, strict=True):
        filled = is_filled(column)
        if filled[events].mean() < 0.5 or filled[status == 0].sum() > 0.1 * filled.sum():
            continue
        columns = [each.filter(events & filled) for each in (*span, column)]
        start, end, date = read_dates(columns, name, reader.date_order, ask=False)
        if np.mean((start <= date) & (date <= end)) > 0.8 and np.any(date < end):
            last = outcome.time_columns[1]
            yield Question(
                "event_date",
                [name],
                f"Is {name!r} the date of the event? Only patients with the event have one, and "
                f"it can be earlier than {last!r}. If so, say ",
                Option("event_date", name),
                f". If {last!r} is the event's date, say ",
                Option("event_date", last),
                ". In a definition, the key is `outcome.event_date`.",
            )
            return


def on_events_at_entry(
    outcome: OutcomeDefinition, at_entry: int, events: int
) -> Iterator[Question]:
    """The question, if more events are at time 0 than a first day would bring."""
    if at_entry < max(FEWEST_AT_ENTRY, LEAST_SHARE_AT_ENTRY * events):
        return
    yield Question(
        "at_entry",
        outcome.time_columns,
        f"Did the {at_entry:,} patients whose event is at time 0 have the disease at entry? Then "
        "they were never at risk: say ",
        Option("events_at_entry", "drop"),
        ". If these events came after the moment of prediction, say ",
        Option("events_at_entry", "keep"),
        ". In a definition, the key is `outcome.events_at_entry`.",
    )
