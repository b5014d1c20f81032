"""From a table's text to a definition's fields. The rules for values are the request model's."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipelines.tables.cells import Cells, Distinct, Table
from pipelines.tables.formats import Expected, name_key
from pipelines.tables.header import HeaderIndex
from pipelines.tables.numbers import NumberReader
from schemas.arrays import Floats, Ints, Mask
from schemas.card import Card
from schemas.definition import Definition
from schemas.errors import Problem, UserError
from schemas.fields import UNMEASURED_TOKENS, Code, normalise
from schemas.records import RecordSchema

MISREAD_SHARE = 0.2
# The rules that a wrong coding or unit breaks.
MISREAD_RULES = ("category", "range", "type")
# A value this many times beyond the training range is hardly another population's.
FAR_BEYOND = 2
MAX_LISTED = 8


class Decoded(NamedTuple):
    """One column as a model sees it: NaN where it was not measured or breaks a rule."""

    values: Floats
    # Each broken rule, with the rows that break it.
    problems: dict[Problem, Mask]


def names_in(definition: Definition) -> list[str]:
    names = [*definition.outcome.columns]
    for name, field in definition.accepted.items():
        names += [name, *field.columns]
    return names


def expected_of(definition: Definition, encoding: str) -> Expected:
    keys = frozenset(map(name_key, names_in(definition)))
    return Expected(keys, encoding, definition.source.header)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


class Decoder:
    """Decodes one table, batch by batch, and keeps count of what fails in each column."""

    def __init__(self, schema: RecordSchema, table: Table, first: Cells) -> None:
        self.schema, self.definition, self.header = schema, schema.definition, table.header
        self._index = HeaderIndex(table.header, names_in(self.definition))
        self._failures: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._strange_codes: defaultdict[int, set[int]] = defaultdict(set)
        found = {
            name: self._index.find([name, *field.columns])
            for name, field in self.definition.accepted.items()
        }
        self.places = {name: place for name, place in found.items() if place is not None}
        self._numbers = NumberReader(table, first, self.places.values())
        if absent := [name for name in schema.required if name not in self.places]:
            raise UserError(
                f"The table has no column for {listed([self._names(name) for name in absent])}: "
                "add each under one of these names, left empty if it was not measured."
            )

    def field(self, name: str, cells: Cells) -> Decoded:
        field, place = self.definition.accepted[name], self.places[name]
        distinct = Distinct.of(cells.columns[place])
        missing = (*self.definition.missing, *field.missing)
        if field.type == "number":
            values = self._as_numbers(distinct, place, cells, missing)
        else:
            values = self._as_codes(distinct, place, cells, missing, field.positions)
        checked, problems = self.schema.check_values(name, values)
        return self._spread(checked, problems, values, distinct, place, cells)

    def outcome(self, cells: Cells) -> Decoded:
        outcome = self.definition.outcome
        if self._index.find(outcome.columns) is None:
            # Renaming the column would not help a file that is recoded as well.
            self.refuse_if_misread(len(cells))
        place = self._index.require(outcome.columns)
        distinct = Distinct.of(cells.columns[place])
        missing = (*self.definition.missing, *outcome.unknown)
        codes = self._as_codes(distinct, place, cells, missing, outcome.positions)
        values = [
            None if code is None else outcome.positions.get(normalise(code)) for code in codes
        ]
        choices = [" or ".join(map(repr, side)) for side in (outcome.positive, outcome.negative)]
        remedy = f"Write {choices[0]} for the outcome and {choices[1]} for its absence."
        unknown = Problem("outcome", "category", f"Not a known code. {remedy}")
        absent = Problem("outcome", "not_null", f"It is not recorded. {remedy}")
        problems = {
            i: absent if codes[i] is None else unknown for i, x in enumerate(values) if x is None
        }
        return self._spread(values, problems, codes, distinct, place, cells)

    def patients(self, cells: Cells) -> Ints | None:
        """A number for each row's patient, if the table says who they are."""
        group = self.definition.group
        place = self._index.find([group]) if group else None
        return None if place is None else number_patients(Distinct.of(cells.columns[place]))

    def compare_with_training(self, fields: Mapping[str, Floats], card: Card) -> None:
        """Finds another unit where the definition states no unit and range to find it by."""
        for name, profile in card.inputs.items():
            field = self.definition.fields[name]
            if (
                name in self.places
                and profile.clip_range
                and min(profile.clip_range) >= 0
                and not (field.unit and field.range)
            ):
                (low, high), sizes = profile.clip_range, np.abs(fields[name])
                far = int(np.sum((sizes < low / FAR_BEYOND) | (sizes > high * FAR_BEYOND)))
                known = f"{low:g} to {field.quantity(high)}"
                fault = f"It lies far beyond the training range of {known}: check its unit."
                self._failures[self.places[name]][fault] += far

    def refuse_if_misread(self, rows: int) -> None:
        """When a column's codes or unit are wrong, the rows that happen to pass are wrong too."""
        faults = []
        for place, failures in self._failures.items():
            # One slip in a very short file says nothing about its other rows.
            if failures.total() > max(MISREAD_SHARE * rows, 1):
                codes = listed([str(code) for code in sorted(self._strange_codes[place])])
                faults.append(
                    f"Column {self.header[place].strip()!r} fails in {failures.total():,} of "
                    f"{rows:,} rows{f' (it has {codes})' if codes else ''}. "
                    f"{failures.most_common(1)[0][0]}"
                )
        if faults:
            raise UserError(
                "The file is refused, since rows that pass would be misread too: recode or convert "
                f"it. {' '.join(faults[:MAX_LISTED])}"
            )

    def _as_numbers(
        self, distinct: Distinct, place: int, cells: Cells, missing: Sequence[Code]
    ) -> list[object]:
        numbers = self._numbers.read(distinct, place, cells)
        values: list[object] = numbers.tolist()
        markers = UNMEASURED_TOKENS | set(map(normalise, missing))
        others = np.flatnonzero(np.isnan(numbers))
        for i, text in zip(others.tolist(), distinct.texts.take(others).to_pylist(), strict=True):
            values[i] = None if normalise(text) in markers else text
        if missing:
            coded = pd.to_numeric(list(map(normalise, missing)), errors="coerce")
            for i in np.flatnonzero(np.isin(numbers, coded)).tolist():
                values[i] = None
        return values

    def _as_codes(
        self,
        distinct: Distinct,
        place: int,
        cells: Cells,
        missing: Sequence[Code],
        known: Iterable[str],
    ) -> list[object]:
        known = set(known)
        markers = (UNMEASURED_TOKENS - known) | set(map(normalise, missing))
        codes: list[object] = [normalise(text) for text in distinct.texts.to_pylist()]
        if not (known | markers).issuperset(codes):
            # A spreadsheet writes the code 1 as 1,0 or 01.
            numbers = self._numbers.read(distinct, place, cells).tolist()
            codes = [
                code if code in known or math.isnan(number) else normalise(number)
                for code, number in zip(codes, numbers, strict=True)
            ]
        return [None if code in markers else code for code in codes]

    def _spread(
        self,
        checked: Sequence[float | None],
        problems: dict[int, Problem],
        values: Sequence[object],
        distinct: Distinct,
        place: int,
        cells: Cells,
    ) -> Decoded:
        """From distinct values back to rows."""
        places: defaultdict[Problem, list[int]] = defaultdict(list)
        for i, problem in problems.items():
            places[problem].append(i)
            # A short number is a code. Anything else could be a patient's own value.
            code = str(values[i])
            if problem.rule == "category" and len(code) <= 2 and code.isdecimal():
                self._strange_codes[place].add(int(code))
        rows = {p: np.isin(distinct.of_row, found) & ~cells.ragged for p, found in places.items()}
        for problem, broken in rows.items():
            if problem.rule in MISREAD_RULES:
                self._failures[place][problem.message] += int(broken.sum())
        return Decoded(np.array(checked, dtype=np.float64)[distinct.of_row], rows)

    def _names(self, name: str) -> str:
        others = [
            c for c in self.definition.accepted[name].columns if normalise(c) != normalise(name)
        ]
        return f"{name!r} (or {others[0]!r})" if others else repr(name)


def number_patients(identifiers: Distinct) -> Ints:
    """The same number for the same identifier, and -1 for none."""
    tokens = pd.Series([normalise(text) for text in identifiers.texts.to_pylist()])
    numbers: Ints = pd.factorize(tokens.mask(tokens.isin(UNMEASURED_TOKENS)))[0]
    return numbers[identifiers.of_row]
