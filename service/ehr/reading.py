"""A value as it was found in a chart."""

from datetime import UTC, date, datetime
from typing import NamedTuple

from schemas.fields import Value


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
