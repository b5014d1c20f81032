"""Reads what happened to each patient, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipelines.tables.cells import Cells
from pipelines.tables.dates import YEARS, are_compact_dates, as_days, read_dates
from pipelines.tables.groups import is_filled
from pipelines.tables.header import HeaderIndex
from pipelines.tables.misreads import Misreads
from pipelines.tables.values import ValueReader
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.fields import Code
from schemas.text.messages import Message, Option, Question, joined
from schemas.text.phrases import counted, in_years, quoted
from scoring.statistics.outcome import (
    DAYS_IN_A_YEAR,
    EVENT,
    BinaryOutcome,
    Outcome,
    TimeToEventOutcome,
)

PER_YEAR = {"days": DAYS_IN_A_YEAR, "months": 12.0, "years": 1.0}
LONGEST_YEARS = 120
_NINES = (999, 9999, 99999, 999999)
# Leaving out more unknown outcomes than this overstates the risk of a future event.
MOST_UNKNOWN = 0.05
# Of the patients without an earlier event, this many and this share must reach the horizon.
FEWEST_REACHING, LEAST_SHARE_REACHING = 20, 0.02
NO_OUTCOME, NO_TIME = "with no known outcome", "with no usable follow-up time"


class RowOutcomes(NamedTuple):
    """For each row of a table. Both arrays are NaN where they are not known."""

    # 0 for no event, 1 for the outcome, 2 for a competing event.
    status: Floats
    # Until the event or the last contact, if the outcome has a time.
    years: Floats | None

    @property
    def unknown(self) -> dict[str, Mask]:
        """The rows that cannot be used, by reason."""
        found = {NO_OUTCOME: np.isnan(self.status)}
        return found if self.years is None else found | {NO_TIME: np.isnan(self.years)}

    def only(self, rows: Mask) -> "RowOutcomes":
        return RowOutcomes(self.status[rows], None if self.years is None else self.years[rows])

    def of(self, rows: Ints | Mask, horizon: float | None) -> Outcome:
        """The outcome of these rows, all of which must be known."""
        status = self.status[rows].astype(np.intp)
        if self.years is None or horizon is None:
            return BinaryOutcome(status)
        return TimeToEventOutcome(self.years[rows], status, horizon)


class Span(NamedTuple):
    """When each row's follow-up starts and ends, in the table's unit. A duration starts at 0."""

    start: Floats
    end: Floats
    per_year: float
    has_start: bool
    # What an error says that every patient needs.
    wanted: str


@dataclass(frozen=True, eq=False)
class OutcomeReader:
    """Reads one table's outcomes. What fails counts in `misreads`."""

    outcome: OutcomeDefinition
    index: HeaderIndex
    values: ValueReader
    date_order: str | None = None
    missing: Sequence[Code] = ()
    notes: list[str] = field(default_factory=list)

    @cached_property
    def misreads(self) -> Misreads:
        return Misreads(self.index.header)

    def status(self, cells: Cells) -> Floats:
        """Each row's status, as `RowOutcomes` has it."""
        outcome, place = self.outcome, self.index.require(self.outcome.columns)
        if outcome.is_a_date:
            return is_filled(cells.columns[place]).astype(np.float64)
        distinct, positions = cells.distinct(place), outcome.positions
        missing = (*self.missing, *outcome.unknown)
        tokens = self.values.codes(positions, cells, place, missing)
        known = [np.nan if token is None else positions.get(token, np.nan) for token in tokens]
        if strange := [i for i, t in enumerate(tokens) if t is not None and t not in positions]:
            rows = np.isin(distinct.of_row, strange)
            message = f"Not a known code. {how_to_write(outcome)}"
            self.misreads.add(place, message, rows, [tokens[i] for i in strange])
        return np.array(known)[distinct.of_row]

    def span(self, cells: Cells, status: Floats) -> Span | None:
        """Each row's follow-up, which ends at the event, or None if the outcome has no time."""
        outcome, names = self.outcome, list(self.outcome.time_columns)
        if not names:
            return None
        unit = outcome.time_unit or "days"
        if len(names) == 1:
            wanted = f"a number of {unit} from 0 to {LONGEST_YEARS * PER_YEAR[unit]:,.0f}"
            end = self._numbers(cells, names[0])
            end[np.isin(end, _NINES) & (end > LONGEST_YEARS * PER_YEAR[unit])] = np.nan
            return Span(np.zeros(len(cells)), end, PER_YEAR[unit], False, wanted)
        if outcome.event_date not in (None, names[1]):
            names.append(str(outcome.event_date))
        if self._holds_numbers(cells, names):
            times, kind = [self._numbers(cells, name) for name in names], "number"
        else:
            columns = [cells.columns[self.index.require([name])] for name in names]
            times = list(map(as_days, read_dates(columns, names[0], self.date_order)))
            unit, kind = "days", "date"
        start, end, *event = times
        if event:
            self._require_dated_events(cells, status, ~np.isnan(event[0]))
            end = np.where(np.isnan(event[0]), end, event[0])
        wanted = f"a {kind} no earlier than the one in {names[0]!r}"
        return Span(start, end, PER_YEAR[unit], True, wanted)

    def years(self, span: Span, status: Floats) -> Floats:
        """The length of each row's follow-up."""
        years = (span.end - span.start) / span.per_year
        years[(years < 0) | np.isinf(years)] = np.nan
        # Dropping the longest times would overstate the risk, so they are only a sign of the unit.
        too_long, unusable = years > LONGEST_YEARS, np.isnan(years) & ~np.isnan(status)
        unusable |= too_long & (too_long.sum() > len(years) / 2)
        if too_long.any():
            rows = counted(int(too_long.sum()), "row")
            self.notes.append(f"Follow-up is over {LONGEST_YEARS} years in {rows}: check its unit.")
        place = self.index.require(self.outcome.time_columns[-1:])
        message = f"Every patient needs {span.wanted}, for the event or else for the last contact."
        self.misreads.add(place, message, unusable)
        if span.has_start and not self.outcome.event_date:
            self.misreads.remedies[place] = Message(
                " If it is the event's date, give it to ",
                Option("event_date"),
                ", and the last contact to ",
                Option("time"),
                ".",
            )
        return years

    def _numbers(self, cells: Cells, name: str) -> Floats:
        place = self.index.require([name])
        return self.values.by_row(cells, place, self.missing, self.outcome.time_unit).values

    def _holds_numbers(self, cells: Cells, names: Sequence[str]) -> bool:
        """Whether a start and an end count some unit, and are no dates written as numbers."""
        place = self.index.require(names[:1])
        distinct, filled = cells.distinct(place), is_filled(cells.columns[place])
        is_number = ~np.isnan(self.values.read(distinct, place, cells))
        if not filled.any() or is_number[distinct.of_row][filled].mean() < 0.5:
            return False
        starts = self._numbers(cells, names[0])
        starts = starts[~np.isnan(starts)]
        if self.outcome.time_unit:
            are_dates = are_compact_dates(starts) | are_compact_dates(100 * starts + 1)
            return bool(are_dates.mean() < 0.9)
        if np.median(starts) < YEARS[0]:
            text = f"Are {quoted(names[:2])} in days, months or years? Say so, as in "
            option = Option("time_unit", "days")
            raise QuestionsError([Question("time_unit", names[:2], text, option, ".")])
        return False

    def _require_dated_events(self, cells: Cells, status: Floats, is_dated: Mask) -> None:
        """Leaving out events without a date would understate the risk."""
        faults = (
            ((status == EVENT) & ~is_dated, "has no readable date for the event"),
            ((status == 0) & is_dated, "has a date, though the status says that none happened,"),
        )
        for found, fault in faults:
            if (rows := cells.rows[found & ~cells.ragged]).size:
                raise UserError(
                    f"{self.outcome.event_date!r} {fault} in {counted(len(rows), 'row')} (the "
                    f"first is row {rows[0]}): correct the date or the status."
                )


def how_to_write(outcome: OutcomeDefinition) -> str:
    """A sentence that gives the outcome's codes."""
    yes, no = (" or ".join(map(repr, side)) for side in (outcome.positive, outcome.negative))
    return f"Write {yes} for the outcome and {no} for its absence."


def require_follow_up(outcome: OutcomeDefinition, found: RowOutcomes, copy: str | None) -> None:
    """Refuses outcomes from which the risk at the horizon cannot be estimated.

    Where the horizon is a model's own, a shorter one takes a recalibrated `copy` of this name.
    """
    status, years, horizon = found.status, found.years, outcome.horizon_years
    if horizon is None:
        return
    if years is None:
        if (unknown := np.isnan(status)).mean() > MOST_UNKNOWN:
            raise UserError(
                f"The outcome at {in_years(horizon)} is unknown in {unknown.sum():,} of "
                f"{len(status):,} rows, and leaving those out would overstate the risk. Give each "
                "patient a follow-up time, and a status that says whether it ended in the event: "
                "name the column with ",
                Option("time"),
                " and ",
                Option("time_unit"),
                ", or with `time` and `time_unit` in the definition's `outcome`.",
            )
        return
    usable = ~np.isnan(status + years)
    years, status = years[usable], status[usable]
    reaching, needed = _reaching(years, status, horizon)
    if reaching >= needed:
        return
    longest = horizon
    # A shorter horizon has more patients without an earlier event, so more may have to reach it.
    while (counts := _reaching(years, status, longest))[0] < counts[1]:
        waiting = np.sort(years[(status == 0) | (years > longest)])
        longest = min(np.floor(100 * waiting[-counts[1]]) / 100, round(longest - 0.01, 2))
    fault = (
        f"Too few patients reach the horizon of {in_years(horizon)}: {reaching:,} do, and "
        f"{needed:,} must. Check the unit of time"
    )
    if longest <= 0:
        raise UserError(f"{fault}.")
    if copy:
        answer = Option("horizon", float(longest)), Option("recalibrate", True), Option("as_", copy)
        raise UserError(
            f"{fault}. This table cannot judge a risk over that time, but it can make a model for "
            "a shorter one, with ",
            joined(" ", answer),
            ".",
        )
    at_most = f" (`horizon_years`) of at most {in_years(longest)}."
    raise UserError(f"{fault}, or choose a ", Option("horizon"), at_most)


def _reaching(years: Floats, status: Floats, horizon: float) -> tuple[int, int]:
    """How many patients reach the horizon, and how many must."""
    followed = TimeToEventOutcome(years, status.astype(np.intp), horizon)
    waiting = int(np.sum(followed.reached | ~followed.known))
    # Where no one was lost before the horizon, every outcome is known however few remain.
    needed = min(max(FEWEST_REACHING, int(LEAST_SHARE_REACHING * waiting)), waiting)
    return int(followed.reached.sum()), needed
