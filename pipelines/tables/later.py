"""Finds the columns that were filled in during follow-up, and so were not known at entry.

The time until another event gives itself away: it equals the follow-up time wherever that event
did not happen, or at least never exceeds it. Both are compared with what chance would give.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import Cells, Distinct, Texts
from pipelines.tables.dates import as_days, read_dates
from pipelines.tables.formats.grid import name_key
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition
from schemas.errors import QuestionsError
from scoring.statistics.outcome import DAYS_IN_A_YEAR

MOST_ROWS = 20_000
FEWEST_ROWS, FEWEST_TIMES, MOST_CODES = 10, 4, 6
# Years, months, weeks, days and hours.
_UNITS_IN_A_YEAR = (1, 12, DAYS_IN_A_YEAR / 7, DAYS_IN_A_YEAR, 24 * DAYS_IN_A_YEAR)
# Some exports count 30 days to a month.
_SLACK = 0.015
_NUMBER = r"^(?P<number>-?\d+(?:[.,]\d+)?) ?[a-zA-Z]*$"
_DATE = r"^\d{1,4}([-/. ]\w{1,9}[-/. ]|[a-zA-Z]{3})\d"
_TIME_WORDS = re.compile(r"time|days?|weeks?|months?|years?|date|until|to")


class _Time(NamedTuple):
    """A column as years since entry, and how far rounding may have moved each."""

    years: Floats
    margin: Floats
    # Whether it repeats the follow-up time where nothing happened, and is not blank or zero there.
    runs_on: bool


def later_columns(
    header: Sequence[str], cells: Cells, years: Floats, definition: Definition
) -> dict[int, int]:
    """The place of each later column, and that of the time which shows it: its own, or a flag's.

    `years` is each row's follow-up, and NaN for a row that is not to count. The outcome's own
    columns are never among those found.
    """
    rows = np.flatnonzero(~np.isnan(years))
    if len(rows) < FEWEST_ROWS:
        return {}
    rows = np.random.default_rng(0).permutation(rows)[:MOST_ROWS]
    years, keys, outcome = years[rows], list(map(name_key, header)), definition.outcome
    own = set(map(name_key, (*outcome.columns, *outcome.time_columns)))
    # A date or an age counts from the one at entry.
    starts = (*outcome.time_columns[:-1], definition.date, definition.with_role("age") or "age")
    start_keys = {name_key(name) for name in starts if name}
    columns = [Distinct.of(column.take(rows)) for column in cells.columns]
    numbers = {
        place: _numbers(column.texts, definition.date_order)[column.of_row]
        for place, column in enumerate(columns)
        if len(column.texts) >= FEWEST_TIMES
    }
    origins = [np.zeros(1), *(x for place, x in numbers.items() if keys[place] in start_keys)]
    times = {
        place: time
        for place, values in numbers.items()
        if keys[place] not in own | start_keys
        and (time := next(_as_times(values, origins, years), None))
    }
    codes = {
        place: column.of_row
        for place, column in enumerate(columns)
        if 1 < len(column.texts) <= MOST_CODES and place not in times
    }
    last_contact = np.fmax.reduce([years, *(time.years for time in times.values())])
    found = {place: place for place in times}
    for place, time in times.items():
        # Nothing comes after a death, so its time stops short of no other: only its name tells.
        named = [each for each in codes if keys[each] == _TIME_WORDS.sub("", keys[place])]
        for flag in _flags_of(time, codes, (years, last_contact)) or named:
            if keys[flag] not in own:
                found.setdefault(flag, place)
    return found


def _numbers(texts: Texts, date_order: str | None) -> Floats:
    """Dates count in days. Any other text, and a code such as 9999, is NaN."""
    if pc.sum(pc.match_substring_regex(texts, _DATE)).as_py() > len(texts) / 2:
        with suppress(QuestionsError):
            return as_days(read_dates([texts], "", date_order)[0])
    digits = pc.extract_regex(texts, _NUMBER).flatten()[0]
    values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy(False)
    return np.where(np.isin(values, (999, 9999, 99999)), np.nan, values)


def _as_times(values: Floats, origins: Sequence[Floats], years: Floats) -> Iterator[_Time]:
    """The readings of a column under which it is tied to `years`, the surest first."""
    own_step, step_of_years, bounded = _step(values), _step(years), []
    for origin in origins:
        elapsed = values - origin
        known = np.isfinite(elapsed)
        # An age minus a pressure is no time, though it may fall with the risk.
        if known.sum() < FEWEST_ROWS or (origin.any() and np.mean(elapsed[known] < -1) > 0.02):
            continue
        for units in _UNITS_IN_A_YEAR:
            other = elapsed / units
            margin = 0.999 * max(own_step / units, step_of_years) + _SLACK * years
            if _often_equal(other[known], years[known], margin[known]):
                yield _Time(other, margin, runs_on=True)
            elif _never_longer(other, years + margin, step_of_years):
                bounded.append(_Time(other, margin, runs_on=False))
    yield from bounded


def _step(values: Floats) -> float:
    gaps = np.diff(np.unique(values[np.isfinite(values)]))
    return float(gaps.min()) if len(gaps) else 0.0


def _often_equal(other: Floats, years: Floats, margin: Floats) -> bool:
    # Many patients share the first day or the last, as many share a scale's lowest or highest.
    kept = (years > 0) & (years < 0.95 * np.quantile(years, 0.9))
    other, low, high = other[kept], (years - margin)[kept], (years + margin)[kept]
    rows, equal = len(other), np.sum((low <= other) & (other <= high))
    if equal < max(FEWEST_ROWS, rows / 10):
        return False
    ordered = np.sort(other)
    chance = np.mean(np.searchsorted(ordered, high, "right") - np.searchsorted(ordered, low))
    is_far_more = equal > min(5 * chance, chance + 0.6 * (rows - chance))
    return bool(is_far_more and equal > chance + 5 * np.sqrt(chance))


def _never_longer(other: Floats, limit: Floats, step: float) -> bool:
    other, limit = other[other > 0], limit[other > 0]
    longer = np.sum(other > limit)
    if len(other) < FEWEST_ROWS or longer > len(other) / 50:
        return False
    chance = np.mean(np.searchsorted(np.sort(limit), other))
    # Follow-up in whole years says too little about what would be times within the first two.
    return bool(chance > 12 + 20 * longer and np.median(other) > 2 * step)


def _flags_of(time: _Time, codes: dict[int, Ints], ends: Sequence[Floats]) -> list[int]:
    """The columns that best tell the rows in which the time stopped short of one of `ends`."""
    if time.runs_on:
        close = np.full(1, np.nanmax(time.years))
        stopped = [time.years < end - time.margin for end in (*ends, close)]
    else:
        stopped = [time.years > 0, time.years < ends[0] - time.margin]
    best = (
        max(((_fit(values, rows), place) for place, values in codes.items()), default=(0, 0))
        for rows in stopped
    )
    return [place for fit, place in best if fit]


def _fit(codes: Ints, stopped: Mask) -> float:
    """The share of flagged rows that stopped early, or 0 unless nearly all that did are flagged."""
    if min(stopped.sum(), (~stopped).sum()) < FEWEST_ROWS / 2:
        return 0.0
    flagged = codes != np.bincount(codes[~stopped]).argmax()
    is_told = flagged[stopped].mean() > 0.9 and flagged[~stopped].mean() < 0.3
    share = float(stopped[flagged].mean()) if is_told else 0.0
    return share if share > 0.5 else 0.0
