"""Dates as exports write them: in words, in digits, or as a count of days or seconds."""

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.tables.cells import Distinct, Texts
from schemas.arrays import Floats, Mask
from schemas.errors import QuestionsError
from schemas.text.messages import Option, Question

Dates: TypeAlias = NDArray[np.datetime64]

YEARS = (1880, 2100)
_TIME_OF_DAY = r"(?i)[ T:]\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?(\d\d)?)?$"
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)")
_MONTH_OF_YEAR = re.compile(r"([A-Za-z]{3,9})[-/ ](\d\d)")
_HAS_A_YEAR = re.compile(r".*\d{4}.*|\d{1,2}[- ]?[A-Za-z]{3,9}[- ]?\d\d")
_SECONDS = 86_400
# By the size of the typical count: the first day, and how many are counted in a day.
_COUNTS = (
    (1e11, "1970-01-01", 1000 * _SECONDS),  # Unix, in milliseconds
    (5e9, "1582-10-14", _SECONDS),  # SPSS
    (1e8, "1970-01-01", _SECONDS),  # Unix
    (28_000, "1899-12-30", 1),  # Excel
    (-np.inf, "1960-01-01", 1),  # SAS and Stata
)


def read_dates(
    columns: Sequence[Texts], name: str, order: str | None, *, ask: bool = True
) -> list[Dates]:
    """Each column's days, NaT where there is none. The columns are taken to be written alike.

    A count of days may start in another year than is assumed here, which changes neither the
    dates' order nor the time between them. `order` is "dmy" or "mdy". Without it, dates
    such as 01/02/2024 raise a question about `name`, unless another date settles it or not `ask`.
    """
    distinct = Distinct.of(pa.concat_arrays(columns))
    days = Distinct.of(pc.replace_substring_regex(distinct.texts, _TIME_OF_DAY, ""))
    texts = days.texts.to_pylist()
    counts = np.asarray(pd.to_numeric([t.replace(",", ".") for t in texts], errors="coerce"), float)
    is_count = np.isfinite(counts)
    dates = _from_words(texts, order or _order_of(texts, name, ask=ask))
    if is_count.any():
        dates[is_count] = _from_counts(
            counts[is_count], beside_dates=bool((~np.isnat(dates) & ~is_count).any())
        )
    return np.split(dates[days.of_row][distinct.of_row], len(columns))


def as_days(dates: Dates) -> Floats:
    """Days since 1970, and NaN where there is no date."""
    return np.asarray((dates - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def are_compact_dates(numbers: Floats) -> Mask:
    """Which numbers could be dates such as 20240131."""
    years, days = np.divmod(numbers, 10_000)
    return (
        (years > YEARS[0]) & (years < YEARS[1]) & (days > 100) & (days < 1232) & (days % 100 < 32)
    )


def _order_of(texts: Sequence[str], name: str, *, ask: bool) -> str:
    found = [match for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    if ask and day_first == month_first and any(int(match[1]) != int(match[3]) for match in found):
        question = Question(
            "date_order",
            [name],
            f"Do the dates in {name!r} begin with the day or the month? Say so with ",
            Option("date_order", "dmy"),
            " or ",
            Option("date_order", "mdy"),
            " (`date_order` in a definition), or write them as in 2024-01-31.",
        )
        raise QuestionsError([question])
    return "mdy" if month_first else "dmy"


def _from_words(texts: Sequence[str], order: str) -> Dates:
    def unambiguous(text: str) -> str:
        if match := _YEAR_LAST.fullmatch(text):
            day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
            return f"{_in_full(match[4])}-{month:0>2}-{day:0>2}" if int(month) <= 12 else ""
        if match := _MONTH_OF_YEAR.fullmatch(text):
            return f"1 {match[1]} {_in_full(match[2])}"
        return text if _HAS_A_YEAR.fullmatch(text) else ""

    return _parsed(list(map(unambiguous, texts)), "mixed")


def _in_full(year: str) -> int:
    """A year of two digits is the latest such year that is not in the future."""
    now = pd.Timestamp.now().year
    return int(year) if len(year) == 4 else now - (now - int(year)) % 100


def _from_counts(counts: Floats, *, beside_dates: bool) -> Dates:
    whole = [f"{count:.0f}" for count in np.floor(counts).tolist()]
    if np.mean(are_compact_dates(counts)) > 0.5:
        return _parsed(whole, "%Y%m%d")
    if np.mean(are_compact_dates(100 * counts + 1)) > 0.9:
        return _parsed(whole, "%Y%m")
    if np.mean((counts > YEARS[0]) & (counts < YEARS[1])) > 0.9:
        part = np.rint(365 * (counts % 1)).astype("timedelta64[D]")
        return np.asarray(_parsed(whole, "%Y") + part)
    first, per_day = next((f, n) for least, f, n in _COUNTS if np.median(counts) >= least)
    days = np.floor(counts / per_day)
    # Only a spreadsheet mixes counts with dates, and other counts could not be set beside them.
    is_usable = (np.abs(days) < 1e6) & (not beside_dates or first == "1899-12-30")
    dates = np.datetime64(first) + np.where(is_usable, days, 0).astype("timedelta64[D]")
    return np.where(is_usable, dates, np.datetime64("NaT", "D"))


def _parsed(texts: Sequence[str], form: str) -> Dates:
    parsed = pd.to_datetime(pd.Series(texts), format=form, errors="coerce", utc=True)
    is_possible = parsed.dt.year.between(*YEARS, inclusive="neither")
    return np.array(parsed.where(is_possible).dt.tz_localize(None), dtype="datetime64[D]")
