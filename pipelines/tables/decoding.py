"""From a table's text to a definition's fields. The rules for values are the request model's."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipelines.tables.cells import Cells, Table
from pipelines.tables.eligibility import require_eligible, unread_columns
from pipelines.tables.extracted import extracted_fields
from pipelines.tables.header import HeaderIndex
from pipelines.tables.mapping import MappedColumn, by_field, map_column, remedy_for
from pipelines.tables.misreads import MISREAD_RULES, Misreads
from pipelines.tables.source import TableSource
from pipelines.tables.values import ValueReader
from schemas.arrays import Floats, Mask
from schemas.card import Card
from schemas.definition import Definition
from schemas.errors import Problem, UserError
from schemas.fields import DOUBT, UNMEASURED_TOKENS, Code, normalise
from schemas.records import RecordSchema
from schemas.standard import standard_names
from schemas.text.findings import Finding
from schemas.text.messages import Option
from schemas.text.phrases import listed

# A value this many times beyond the training range is hardly another population's.
FAR_BEYOND = 2
_IN_DOUBT = "It is in doubt, and decides whether the model applies: settle it first."


class Decoded(NamedTuple):
    """Columns as a model sees them: NaN where a value was not measured or breaks a rule."""

    columns: dict[str, Floats]
    # Each broken rule and each warning, with its rows.
    problems: dict[Problem, Mask]
    warnings: dict[Finding, Mask]
    # The rows in which a field is in doubt, for those that are in any.
    doubts: dict[str, Mask]


def names_in(definition: Definition) -> list[str]:
    """Every name under which a table may have one of the definition's fields, or its outcome."""
    names = [*definition.outcome.columns]
    for name, field in definition.accepted.items():
        names += [name, *field.columns, *field.pair_columns]
    return names


class Decoder:
    """Decodes one table, batch by batch, and keeps count of what fails in each column.

    `fields` are those that the table or its source gives, and `notes` say what was not used.
    """

    def __init__(
        self, schema: RecordSchema, table: Table, first: Cells, source: TableSource
    ) -> None:
        self.schema, self.definition = schema, schema.definition
        self.index = HeaderIndex(table.header, first, names_in(self.definition))
        self.misreads = Misreads(table.header)
        mapping, unmapped = by_field(self.definition, source.mapping)
        constants, unset = by_field(self.definition, source.constants)
        if both := mapping.keys() & constants.keys():
            raise UserError(
                f"Give {min(both)!r} to ", Option("map"), " or ", Option("set"), ", not both."
            )
        self._constants = {name: self._constant(name, value) for name, value in constants.items()}
        self._columns = {
            name: column
            for name in self.definition.accepted
            if name not in constants and (column := self._find(name, mapping.get(name)))
        }
        places = [column.place for column in self._columns.values()]
        self.values = ValueReader(table, first, places)
        self.fields = [n for n in self.definition.accepted if n in self._columns or n in constants]
        exclusions = () if source.all_eligible else self.definition.population.exclusions
        self._unchecked = [name for name in exclusions if name not in self.fields]
        # The places of the columns that are no field, and that the definition does not name.
        self.unread = unread_columns(self.definition, self.index, places)
        self.notes = list(table.notes)
        if unused := unmapped + unset:
            self.notes.append(
                f"Not used, since {self.definition.name} has no such field: {listed(unused)}."
            )
        if replaced := [name for name in constants if self.index.find_all([name])]:
            self.notes.append(f"The value that you set replaces the column for {listed(replaced)}.")
        if absent := [name for name in schema.required if name not in self.fields]:
            if absent == [self.definition.standard.get("region")]:
                raise UserError(
                    "The table has no column for the risk region, which is never guessed: give "
                    "it with ",
                    Option("set", {absent[0]: "REGION"}),
                    ", or set CORISK_REGION.",
                )
            raise UserError(
                f"The table has no column for {listed(map(self._names, absent))}: add each under "
                "one of these names, left empty if it was not measured, or name its column, as "
                "in ",
                Option("map", {absent[0]: "COLUMN"}),
                f". {self.index.as_read()}",
            )

    def place_of(self, name: str) -> int | None:
        """The place of the column that a field is read from, if there is one."""
        return self._columns[name].place if name in self._columns else None

    def decode(self, cells: Cells) -> Decoded:
        """Each of `fields` in these rows, checked on its own."""
        # Every batch is looked at, since a rare diagnosis may be blank all through the first.
        if self._unchecked:
            require_eligible(self._unchecked, self.index, cells, self.unread)
        decoded = Decoded({}, {}, {}, {})
        for name in self.fields:
            if name in self._constants:
                decoded.columns[name] = np.full(len(cells), self._constants[name])
            else:
                self._decode_into(decoded, name, cells)
        return decoded

    def compare_with_training(self, columns: Mapping[str, Floats], card: Card) -> None:
        """Finds another unit where the definition states no unit and range to find it by."""
        for name, profile in card.inputs.items():
            field = self.definition.fields[name]
            if (
                name in self._columns
                and profile.clip_range
                and min(profile.clip_range) >= 0
                and not (field.unit and field.range)
            ):
                (low, high), sizes = profile.clip_range, np.abs(columns[name])
                sizes = sizes[sizes != 0] if field.zero_apart else sizes
                far = (sizes < low / FAR_BEYOND) | (sizes > high * FAR_BEYOND)
                known = f"{low:g} to {field.quantity(high)}"
                fault = f"It lies far beyond the training range of {known}: check its unit."
                self.misreads.add(self._columns[name].place, fault, far)

    def _find(self, name: str, mapped: str | None) -> MappedColumn | None:
        field = self.definition.accepted[name]
        if mapped is None:
            extracted = extracted_fields(self.index.header)
            for closer in standard_names(name, field)[:-1]:
                if closer in extracted:
                    return MappedColumn(extracted[closer])
            place = self.index.find([name, *field.columns])
            place = self.index.find(field.pair_columns) if place is None else place
            return None if place is None else MappedColumn(place)
        column = map_column(name, field, mapped, self.index)
        self.misreads.remedies[column.place] = remedy_for(name, field, column, self.index)
        return column

    def _constant(self, name: str, given: Code | None) -> float:
        field, token = self.definition.accepted[name], "" if given is None else normalise(given)
        value: object = None if token in UNMEASURED_TOKENS - field.positions.keys() else token
        is_unclear = isinstance(given, str) and field.could_be_thousands(given.strip())
        if value and field.type == "number" and not is_unclear:
            with suppress(pa.ArrowInvalid):
                value = pa.scalar(token).cast(pa.float64()).as_py()
        [checked], problems = self.schema.check_values(name, [value])
        if problems:
            raise UserError("The value given to ", Option("set"), f" is refused. {problems[0]}")
        return np.nan if checked is None else checked

    def _decode_into(self, decoded: Decoded, name: str, cells: Cells) -> None:
        field, column = self.definition.accepted[name], self._columns[name]
        distinct = cells.distinct(column.place)
        missing = (*self.definition.missing, *field.missing)
        if field.type == "number":
            numbers = self.values.numbers(
                field.written_in(column.unit), cells, column.place, missing
            )
            values: list[str | float | None] = field.from_unit(numbers.values, column.unit).tolist()
            for i in np.flatnonzero(np.isnan(numbers.values)).tolist():
                # Any text will do, since the request model refuses all but numbers.
                values[i] = "" if numbers.is_unreadable[i] else None
            if numbers.is_bound.any():
                decoded.warnings[Finding("bound", name)] = numbers.is_bound[distinct.of_row]
        else:
            known = field.positions.keys() | column.labels.keys()
            tokens = self.values.codes(known, cells, column.place, missing)
            values = [None if t is None else column.labels.get(t, t) for t in tokens]
        checked, problems = self.schema.check_values(name, values)
        decoded.columns[name] = np.array(checked, dtype=np.float64)[distinct.of_row]
        if DOUBT not in field.positions and (doubted := cells.holding(column.place, DOUBT)).any():
            decoded.doubts[name] = doubted
            population = self.definition.population
            if name in (*population.exclusions, *population.requires):
                decoded.problems[Problem(name, "doubt", _IN_DOUBT)] = doubted

        texts: defaultdict[Problem, list[int]] = defaultdict(list)
        for i, problem in problems.items():
            texts[problem].append(i)
        for problem, found in texts.items():
            decoded.problems[problem] = rows = np.isin(distinct.of_row, found) & ~cells.ragged
            if problem.rule in MISREAD_RULES:
                codes = [values[i] for i in found] if problem.rule == "category" else ()
                self.misreads.add(column.place, problem.message, rows, codes)

    def _names(self, name: str) -> str:
        field = self.definition.accepted[name]
        others = [
            c for c in (*field.columns, *field.pair_columns) if normalise(c) != normalise(name)
        ]
        return f"{name!r} (or {others[0]!r})" if others else repr(name)
