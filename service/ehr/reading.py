"""A value as it was found in a chart."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from schemas.fields import Value

_FURTHEST_EAST = timedelta(hours=14)


class Reading(NamedTuple):
    value: Value
    # Where it came from, or what was assumed.
    origin: str
    addresses: tuple[str, ...] = ()


class UnreadableError(Exception):
    """The chart gives no value that can be trusted. The message says why, and quotes no value."""

    def __init__(self, message: str, rule: str = "required") -> None:
        super().__init__(message)
        self.rule = rule


def today() -> date:
    return datetime.now(UTC).date()


def has_come(moment: datetime, day: date) -> bool:
    """East of Greenwich, this morning's entry can bear a date that UTC has not reached."""
    return moment.date() <= day or (day == today() and moment <= datetime.now(UTC) + _FURTHEST_EAST)
