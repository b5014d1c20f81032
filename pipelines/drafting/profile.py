"""What one column holds: the facts from which the rules judge it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipelines.drafting.options import Answers
from pipelines.tables.cells import Cells, Distinct
from pipelines.tables.markers import means_unmeasured
from pipelines.tables.whole import WholeTable
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import LARGEST_NUMBER
from schemas.fields import UNMEASURED_TOKENS, ClinicalField, normalise

# The definition is published, so a label must not be one patient's own. A long one may be a note.
FEWEST_OWNERS, FEWEST_OWNERS_OF_A_NOTE, WORDS_IN_A_NOTE = 2, 5, 4
# The middle half of keys or dates spans half of their range. Measurements crowd in the middle,
# where they span a quarter.
EVEN_SPREAD = 0.38


class AsNumbers(NamedTuple):
    """A column, read in the notation of some field."""

    # In the order of the rows that have one.
    numbers: Floats
    bounds: int
    # The texts that were neither read nor mean "not measured".
    words: Counter[str]


@dataclass(eq=False)
class Profile:
    """One column of a table, over the rows in `cells`."""

    table: WholeTable
    place: int
    cells: Cells
    answers: Answers = field(default_factory=dict)
    # The user says that it is an ordinary input.
    is_input: bool = False
    # Whether each row has the outcome, if the rules are to take that into account.
    events: Mask | None = None
    # Numbers each row's patient. By default, each row is another's.
    _patients: Ints | None = field(default=None, init=False)

    @cached_property
    def name(self) -> str:
        return " ".join(self.table.header[self.place].split())

    @property
    def distinct(self) -> Distinct:
        return self.cells.distinct(self.place)

    @cached_property
    def words(self) -> Counter[str]:
        """The values that are not plain numbers, each as it is most often typed."""
        return self._counted(np.isnan(self._numbers))

    @cached_property
    def unmeasured(self) -> Counter[str]:
        """The tokens that are taken for "not measured", the empty one among them."""
        found: Counter[str] = Counter()
        for i, token in self._word_tokens.items():
            if token == "-" or self.answers.get(token, 0) is None or means_unmeasured(token):
                found[token] += int(self._counts[i])
        return Counter({t: n for t, n in found.items() if self.answers.get(t) is None})

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The codes for "not measured" that the definition has to list."""
        told = {t for t, number in self.answers.items() if number is None and t in self.tokens}
        return tuple(sorted((self.unmeasured.keys() | told) - UNMEASURED_TOKENS))

    @cached_property
    def numbers(self) -> Floats:
        """The plain numbers, in the order of the rows that have one."""
        return self._by_row(self._numbers)

    @cached_property
    def different(self) -> Floats:
        """The different plain numbers, in order."""
        return np.unique(self.numbers)

    @property
    def variety(self) -> int:
        """How many different values there are."""
        return len(self.words) + len(self.different)

    @property
    def measured(self) -> int:
        """How many rows have a value."""
        return self.words.total() + len(self.numbers)

    @property
    def is_numeric(self) -> bool:
        return len(self.numbers) > self.words.total()

    @property
    def is_whole(self) -> bool:
        """Whether most values are plain numbers, none of which has a fraction."""
        return self.is_numeric and bool((self.different == np.rint(self.different)).all())

    @property
    def is_even(self) -> bool:
        """Whether the numbers are spread evenly over their range."""
        middle = np.ptp(np.quantile(self.numbers, (0.25, 0.75)))
        return bool(middle > EVEN_SPREAD * np.ptp(self.different))

    @cached_property
    def tokens(self) -> list[str]:
        words, numbers = self._word_tokens, self._numbers.tolist()
        return [words[i] if i in words else normalise(x) for i, x in enumerate(numbers)]

    @cached_property
    def value_of_row(self) -> Ints:
        """The rank of each row's value, numbers before words, and -1 for a row without one."""
        ranks = np.searchsorted(self.different, self._numbers)
        words: dict[str, int] = {}
        for i, token in self._word_tokens.items():
            rank = words.setdefault(token, len(self.different) + len(words))
            ranks[i] = -1 if token in self.unmeasured else rank
        return ranks[self.distinct.of_row]

    @cached_property
    def file_codes(self) -> dict[str, str]:
        """Where the file has value labels, the code of each label's token."""
        codes = {normalise(k): code for k, code in self.table.codes.get(self.place, {}).items()}
        return codes if codes.keys().isdisjoint(codes.values()) else {}

    def numbers_where(self, rows: Mask) -> Floats:
        numbers = self._numbers[self.distinct.of_row[rows]]
        return numbers[~np.isnan(numbers)]

    def labels(self) -> Counter[str]:
        """Every value as a label: numbers in order, then words."""
        numbers, counts = np.unique(self.numbers, return_counts=True)
        coded = dict(zip(map(normalise, numbers.tolist()), counts.tolist(), strict=True))
        return Counter(coded | dict(sorted(self.words.items(), key=lambda w: normalise(w[0]))))

    def count_owners_by(self, patients: Ints) -> None:
        """From now on, a value on several rows of one patient has one owner."""
        self._patients = patients
        vars(self).pop("_owners", None)

    def is_shared(self, label: str) -> bool:
        """Whether enough patients have this value for a definition or a message to show it."""
        fewest = FEWEST_OWNERS_OF_A_NOTE if len(label.split()) >= WORDS_IN_A_NOTE else FEWEST_OWNERS
        return self._owners[normalise(label)] >= fewest

    def read_as(self, notation: ClinicalField) -> AsNumbers:
        """The column as a field with this notation would read it."""
        read = self.table.values.numbers(notation, self.cells, self.place, self.markers)
        values = np.where(np.isfinite(read.values), read.values, np.nan)
        bounds = int(self._counts[read.is_bound].sum())
        return AsNumbers(self._by_row(values), bounds, self._counted(read.is_unreadable))

    @cached_property
    def _counts(self) -> Ints:
        return np.bincount(self.distinct.of_row)

    @cached_property
    def _numbers(self) -> Floats:
        numbers = self.table.values.read(self.distinct, self.place, self.cells)
        return np.where(np.abs(numbers) < LARGEST_NUMBER, numbers, np.nan)

    @cached_property
    def _word_texts(self) -> dict[int, str]:
        places = np.flatnonzero(np.isnan(self._numbers))
        return dict(zip(places.tolist(), self.distinct.texts.take(places).to_pylist(), strict=True))

    @cached_property
    def _word_tokens(self) -> dict[int, str]:
        return {i: normalise(text) for i, text in self._word_texts.items()}

    @cached_property
    def _owners(self) -> Counter[str]:
        patients = np.arange(len(self.cells)) if self._patients is None else self._patients
        of_text, tokens = pd.factorize(np.array(self.tokens, dtype=object))
        pairs = pd.unique(patients * len(tokens) + of_text[self.distinct.of_row])
        return Counter(dict(zip(tokens, np.bincount(pairs % len(tokens)).tolist(), strict=True)))

    def _by_row(self, values: Floats) -> Floats:
        numbers = values[self.distinct.of_row]
        return numbers[~np.isnan(numbers)]

    def _counted(self, among: Mask) -> Counter[str]:
        typed: dict[str, str] = {}
        counts: Counter[str] = Counter()
        for i in sorted(self._word_tokens, key=lambda i: -self._counts[i]):
            if among[i] and (token := self._word_tokens[i]) not in self.unmeasured:
                label = typed.setdefault(token, " ".join(self._word_texts[i].split()))
                counts[label] += int(self._counts[i])
        return counts
