"""Fills a model's record from a chart and from the values passed beside it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from schemas.definition import SUBJECT, Definition
from schemas.derived import DERIVATIONS
from schemas.errors import Problem, RefusedError
from schemas.records import RecordSchema
from schemas.standard import standard_fields, standard_name, translate
from scoring.charts.chart import Chart
from scoring.charts.readers import read_field
from scoring.charts.readers.values import ChartValue, Found, UnrecordedError, UnretrievedError

PASSED = "passed by the caller"
UNUSABLE = "Its value in the chart is not possible, or conflicts with another."
_DEAD = Problem("", "population", "The patient is recorded as dead, so no risk is given.")


class Gap(NamedTuple):
    """A needed field that the chart does not settle."""

    field: str
    rule: str
    reason: str
    # False if the part of the chart that would settle it did not arrive.
    was_retrieved: bool
    # False if the chart simply does not record it.
    is_doubt: bool = True


class Filled(NamedTuple):
    """A record and its origins. A model needs it without `gaps`, and nothing takes `problems`."""

    # How a reply refers to the patient.
    subject: str
    record: dict[str, object]
    # For the needed fields, and for those that decide who is in the population.
    values: dict[str, ChartValue]
    gaps: list[Gap]
    # What the model's schema refuses, beyond the gaps.
    problems: list[Problem]

    @property
    def doubts(self) -> list[str]:
        """The fields of which the chart says something unclear, or cannot show the absence."""
        return [gap.field for gap in self.gaps if gap.is_doubt]

    @property
    def is_dead(self) -> bool:
        return _DEAD in self.problems

    @property
    def is_outside_population(self) -> bool:
        return any(problem.rule == "population" for problem in self.problems)

    def refusal(self, definition: Definition, passed_in: str) -> list[Problem]:
        """Everything that is wrong, for a caller who can pass values in the place named."""
        worded = []
        for name, rule, reason, *_ in self.gaps:
            field = definition.accepted[name]
            or_chart = ", or complete the chart" if field.chart or field.role else ""
            worded.append(Problem(name, rule, f"{reason} Pass it in `{passed_in}`{or_chart}."))
        return [*self.problems, *worded]


def names_read(schema: RecordSchema) -> list[str]:
    """The fields that a chart must settle: the model's, and those that define its population."""
    population = schema.definition.population
    names = dict.fromkeys((*schema.needed, *population.requires, *population.exclusions))
    return [name for name in names if name not in schema.site_values]


def derived_as(definition: Definition, name: str) -> str | None:
    """The standard field by whose derivation, if it has one, a field may be worked out."""
    field = definition.accepted[name]
    if field.chart:
        return field.chart.extends
    return standard_name(name, field) if name in definition.derive else None


def fill_record(
    schema: RecordSchema, chart: Chart, passed: Mapping[str, object], *, takes_gaps: bool = False
) -> Filled:
    """A passed value outranks the chart, except that it cannot undo an exclusion.

    `takes_gaps` is for a pathway: all that the chart does not settle is left out, and is a gap.
    """
    subject = chart.patient.address
    if chart.was_dead is not False:
        return Filled(subject, {}, {}, [], [_DEAD])
    definition, sources = schema.definition, dict(_sources_in(passed, schema))

    def read(name: str) -> Found:
        return read_field(chart, definition.accepted[name], derived_as(definition, name), sources)

    record, only = {SUBJECT: subject or None, **passed}, definition.population.only
    values: dict[str, ChartValue] = {}
    gaps: dict[str, Gap] = {}
    for name in names_read(schema):
        key, is_exclusion = _key_among(passed, definition, name), name not in definition.fields
        if key and not is_exclusion:
            continue
        if isinstance(found := read(name), ChartValue):
            if key is None or found.value not in (None, False, only.get(name)):
                record[key or name], values[name] = found.value, found
        elif key is None:
            was_retrieved = not isinstance(found, UnretrievedError)
            is_dispensable = name in definition.optional and was_retrieved and not takes_gaps
            if not (is_dispensable and found.rule == "required"):
                is_doubt = not isinstance(found, UnrecordedError)
                gaps[name] = Gap(name, found.rule, str(found), was_retrieved, is_doubt)
    problems = _problems_of(schema, record)
    while takes_gaps and (unusable := _unusable(problems) & values.keys()):
        for name in sorted(unusable):
            del record[name], values[name]
            gaps[name] = Gap(name, "value", UNUSABLE, True)
        problems = _problems_of(schema, record)
    if problems:
        problems = [each for each in problems if takes_gaps or each.field not in gaps]
        return Filled(subject, record, values, list(gaps.values()), problems)
    taken = {*names_read(schema), *schema.site_values}
    values = {
        name: values.get(name) or ChartValue(value, PASSED)
        for name, value in schema.values_of(record).items()
        if name in values or (name in taken and _key_among(passed, definition, name))
    }
    # What else the chart validly holds, so that a challenger can be replayed on the log.
    for name in () if takes_gaps else definition.fields:
        with suppress(RefusedError):
            is_taken = _key_among(record, definition, name)
            if not is_taken and isinstance(found := read(name), ChartValue):
                schema.check(record | {name: found.value})
                record[name] = found.value
    return Filled(subject, record, values, list(gaps.values()), [])


def _problems_of(schema: RecordSchema, record: Mapping[str, object]) -> list[Problem]:
    try:
        schema.check(record)
    except RefusedError as refusal:
        return list(refusal.problems)
    return []


def _unusable(problems: list[Problem]) -> set[str]:
    """The fields at fault, and both sides of a conflict."""
    return {
        name
        for each in problems
        if each.rule != "population"
        for name in (each.field, *(each.finding.names if each.finding else ()))
    }


def _key_among(record: Mapping[str, object], definition: Definition, name: str) -> str | None:
    return next((key for key in (name, *definition.accepted[name].columns) if key in record), None)


def _sources_in(passed: Mapping[str, object], schema: RecordSchema) -> Iterator[tuple[str, Found]]:
    """The passed values from which others can be derived, as their standard fields."""
    definition = schema.definition
    for standard in {source for each in DERIVATIONS.values() for source in each.sources}:
        name, field = definition.standard.get(standard), standard_fields()[standard]
        if name and (key := _key_among(passed, definition, name)):
            given = np.array(schema.check_values(name, [passed[key]])[0], dtype=float)
            column = translate(given, definition.accepted[name], field)
            value = None if column is None else field.value_of(column.item())
            yield standard, UnrecordedError("") if value is None else ChartValue(value, PASSED)
