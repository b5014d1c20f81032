"""What the user says about a table, beside what it shows itself."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from pipelines.tables.cells import Cells
from pipelines.tables.extracted import extracted_fields
from pipelines.tables.header import HeaderIndex
from pipelines.tables.outcomes import LONGEST_YEARS, PER_YEAR
from schemas.errors import UserError
from schemas.fields import Code, normalise
from schemas.options import Outcome
from schemas.text.messages import Option

# One value or several. A text may itself list several, with commas between them.
Several: TypeAlias = Code | Iterable[Code] | None
# For a normalised text, the number that it stands for, or None if it means "not measured".
Answers: TypeAlias = Mapping[str, float | None]
MISSING = "missing"


@dataclass(frozen=True)
class OutcomeOptions(Outcome):
    target: str

    def __post_init__(self) -> None:
        if self.time_unit not in (None, *PER_YEAR):
            raise UserError(Option("time_unit"), f" is one of: {', '.join(PER_YEAR)}.")
        if self.horizon is not None and not 0 < self.horizon <= LONGEST_YEARS:
            raise UserError(
                Option("horizon"), f" is in years: above 0, and at most {LONGEST_YEARS}."
            )

    def completed(self, header: Sequence[str], cells: Cells) -> Self:
        """With the follow-up that `extract` writes, unless the options describe another."""
        is_told = self.positive or self.negative or self.competing or self.time or self.event_date
        has_it = extracted_fields(header) and {"status", "years"} <= set(header)
        if is_told or self.target != "status" or not has_it:
            return self
        statuses = cells.distinct(header.index("status")).tokens()
        competing = "competing" if "competing" in statuses else None
        return replace(self, positive="event", competing=competing, time="years")


def split_lists(given: Several, whole: Container[str] = ()) -> list[str]:
    """The items of an option. A text whose token is in `whole` keeps its commas.

    >>> split_lists(["a, b", "c,d", 2], whole={"c,d"})
    ['a', 'b', 'c,d', '2']
    """
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    texts = [] if given is None else [str(given)] if is_one else list(map(str, given))  # type: ignore[arg-type]
    items = (
        item for text in texts for item in ([text] if normalise(text) in whole else text.split(","))
    )
    return [item.strip() for item in items if item.strip()]


def column_names(given: Several, index: HeaderIndex) -> list[str]:
    return split_lists(given, set(map(normalise, index.header)))


def answers_by_column(
    read_as: Mapping[str, Code | None] | None, index: HeaderIndex
) -> dict[int, Answers]:
    """Reads `read_as`, whose keys are "COLUMN:TEXT", or "TEXT" for every column."""
    answers: dict[int, dict[str, float | None]] = {i: {} for i in range(len(index.header))}
    read_as = read_as or {}
    # Keys that name a column are applied last, so they override those for every column.
    for key in sorted(read_as, key=lambda key: ":" in key):
        cuts = [i for i, sign in enumerate(key) if sign == ":" and index.find_all([key[:i]])]
        places = index.find_all([key[: cuts[-1]]]) if cuts else list(answers)
        for place in places:
            answers[place][normalise(key[cuts[-1] + 1 :] if cuts else key)] = _number(read_as[key])
    return dict(answers)


def _number(given: Code | None) -> float | None:
    if given is None or normalise(given) == MISSING:
        return None
    try:
        number = float(given)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(Option("read_as"), f" takes a number or {MISSING!r}, not {given!r}.")
    return number
