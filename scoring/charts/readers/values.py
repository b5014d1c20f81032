"""What a reader gives: a value with its origin, or the reason why there is none."""

from typing import NamedTuple, TypeAlias

from schemas.fields import Value


class ChartValue(NamedTuple):
    """`origin` says where the value came from, or what was assumed."""

    value: Value
    origin: str
    # Of the resources that it rests on.
    addresses: tuple[str, ...] = ()
    # Sentences that its reader should see too.
    notes: tuple[str, ...] = ()
    # The standard fields that it was derived from.
    sources: tuple[str, ...] = ()


class UnreadableError(Exception):
    """The chart leaves a value in doubt. The message says why, and quotes no value."""

    def __init__(self, message: str, rule: str = "required") -> None:
        super().__init__(message)
        self.rule = rule


class UnrecordedError(UnreadableError):
    """There is no doubt: the chart simply does not record it."""


class UnretrievedError(UnreadableError):
    """The part of the chart that would settle it did not arrive."""


Found: TypeAlias = ChartValue | UnreadableError


def assumed_no(reason: str, read_by_name: int = 0, notes: tuple[str, ...] = ()) -> ChartValue:
    """A "no" that rests on an absence. `read_by_name` counts entries of no known code system."""
    doubt = f"; {read_by_name} could be read only by name" if read_by_name else ""
    return ChartValue(False, f"assumed, because {reason}{doubt}", notes=notes)
