"""One column's contents, and what was decided about it."""

import dataclasses
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipelines.tables.cells import Cells, Distinct
from pipelines.tables.numbers import NumberReader
from schemas.arrays import Floats, Ints, Mask
from schemas.fields import UNMEASURED_TOKENS, ClinicalField, normalise

# Words that mean "not measured" often enough to draft them so, though not in every table.
_UNKNOWN_WORDS = frozenset(
    ("unknown", "unk", "nd", "n/d", "not done", "not known", "not measured", "not recorded")
)


class Contents:
    """A column's different texts, with how often each occurs."""

    def __init__(self, name: str, place: int, cells: Cells, reader: NumberReader) -> None:
        self.name, self._place, self._cells, self._reader = name, place, cells, reader
        self.distinct = Distinct.of(cells.columns[place])
        self.counts: Ints = np.bincount(self.distinct.of_row)

    @cached_property
    def numbers(self) -> Floats:
        """NaN where the text is no number."""
        numbers = self._reader.read(self.distinct, self._place, self._cells)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def _words(self) -> dict[int, str]:
        places = np.flatnonzero(np.isnan(self.numbers))
        return dict(zip(places.tolist(), self.distinct.texts.take(places).to_pylist(), strict=True))

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The words for "not measured" that the definition has to list."""
        return tuple(sorted(_UNKNOWN_WORDS.intersection(map(normalise, self._words.values()))))

    @cached_property
    def words(self) -> Counter[str]:
        """The values that are not numbers, each in its commonest spelling."""
        unmeasured = UNMEASURED_TOKENS | _UNKNOWN_WORDS
        if "+" in self._words.values():
            unmeasured -= {"-"}  # Beside a plus, it is a negative test.
        typed: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for place in sorted(self._words, key=lambda i: -self.counts[i]):
            text = " ".join(self._words[place].split())
            key = normalise(text)
            if key not in unmeasured:
                counts[typed.setdefault(key, text)] += int(self.counts[place])
        return counts

    @cached_property
    def row_numbers(self) -> Floats:
        """The numbers, in the order of the rows that have one."""
        numbers = self.numbers[self.distinct.of_row]
        return numbers[~np.isnan(numbers)]

    @cached_property
    def variety(self) -> int:
        return len(self.words) + len(np.unique(self.numbers[~np.isnan(self.numbers)]))

    @property
    def measured(self) -> int:
        return self.words.total() + len(self.row_numbers)

    def rows_among(self, tokens: Container[str]) -> Mask:
        return np.array([each in tokens for each in self._tokens])[self.distinct.of_row]

    def owners(self, patients: Ints) -> Counter[str]:
        """How many different patients have each spelling. For columns of few values only."""
        tokens, of_text = np.unique(self._tokens, return_inverse=True)
        pairs = np.unique(patients * len(tokens) + of_text[self.distinct.of_row])
        owned = pairs % len(tokens)
        return Counter(dict(zip(tokens.tolist(), np.bincount(owned).tolist(), strict=True)))

    @property
    def _tokens(self) -> list[str]:
        return [normalise(self._words.get(i, x)) for i, x in enumerate(self.numbers.tolist())]

    def labels(self) -> Counter[str]:
        """Every value as a label: numbers in order, then words."""
        numbers, counts = np.unique(self.row_numbers, return_counts=True)
        coded = dict(zip(map(normalise, numbers.tolist()), counts.tolist(), strict=True))
        return Counter(coded | dict(sorted(self.words.items(), key=lambda w: normalise(w[0]))))


@dataclass
class DraftColumn:
    name: str
    # None for a column that could not be an input even if the user wanted it.
    field: ClinicalField | None = None
    # Why it is not an input, or "" if it is one.
    left_out: str = ""
    remarks: list[str] = dataclasses.field(default_factory=list)
    # Why the user should check that it is known at the moment of prediction.
    doubts: list[str] = dataclasses.field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.field.type if self.field else ""
