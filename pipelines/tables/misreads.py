"""Refuses a whole table when one of its columns is in other codes or another unit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from schemas.arrays import Mask
from schemas.errors import UserError
from schemas.text.messages import Message, joined
from schemas.text.phrases import MAX_LISTED, listed

MISREAD_SHARE = 0.2
# The rules that a wrong coding or unit breaks.
MISREAD_RULES = ("category", "range", "type")


class Misreads:
    """Counts what fails in each column, over all the batches of a table."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = header
        self._failures: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._codes: defaultdict[int, set[int]] = defaultdict(set)
        # For a column, the option that would have it read in another way.
        self.remedies: dict[int, str] = {}

    def add(self, place: int, message: str, rows: Mask, tokens: Iterable[object] = ()) -> None:
        """Counts `rows` that fail in a column, whose unknown codes are `tokens`."""
        self._failures[place][message] += int(rows.sum())
        # A short number is a code. Anything else could be a patient's own value.
        texts = map(str, tokens)
        self._codes[place].update(
            int(text) for text in texts if len(text) <= 2 and text.isdecimal()
        )

    def refuse_if_many(self, rows: int) -> None:
        """Raises if a column fails in many of `rows`, since those that pass are then wrong too."""
        faults = []
        for place, failures in self._failures.items():
            # One slip in a very short file says nothing about its other rows.
            if failures.total() > max(MISREAD_SHARE * rows, 1):
                codes = listed(sorted(self._codes[place]))
                fault = (
                    f"Column {self._header[place].strip()!r} fails in {failures.total():,} of "
                    f"{rows:,} rows{f' (it has {codes})' if codes else ''}. "
                    f"{failures.most_common(1)[0][0]}"
                )
                faults.append(Message(fault, self.remedies.get(place, "")))
        if faults:
            raise UserError(
                "The table is refused, since rows that pass would be misread too: recode or "
                "convert it. ",
                joined(" ", faults[:MAX_LISTED]),
            )
