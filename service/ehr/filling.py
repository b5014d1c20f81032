"""Fills a model's record from a chart and from the values passed beside it."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from schemas.definition import SUBJECT
from schemas.errors import Problem, RefusedError
from schemas.fields import ClinicalField
from schemas.records import RecordSchema
from service.ehr.chart import Chart
from service.ehr.demographics import read_age, read_sex
from service.ehr.diagnoses import read_diagnosis
from service.ehr.observations import read_observed
from service.ehr.reading import Reading, UnreadableError

PASSED = "passed by the caller"
_DEAD = Problem("", "population", "The patient is recorded as dead, so no risk is given.")


class Filled(NamedTuple):
    record: dict[str, object]
    # For the needed fields and the exclusions.
    readings: dict[str, Reading]


def fill_record(
    schema: RecordSchema, chart: Chart, day: date, passed: Mapping[str, object], passed_in: str
) -> Filled:
    """A passed value outranks the chart, except that it cannot undo an exclusion."""
    if chart.patient.deceased_boolean or chart.patient.deceased_date_time:
        raise RefusedError([_DEAD])
    definition = schema.definition
    exclusions = definition.population.exclusions
    record = {SUBJECT: chart.patient.address or None, **passed}
    readings: dict[str, Reading] = {}
    unread: dict[str, Problem] = {}
    for name in (*schema.needed, *exclusions):
        field = definition.accepted[name]
        key = _key_among(passed, name, field)
        try:
            found = _read(chart, field, day)
            if key is None or (name in exclusions and found.value):
                record[key or name], readings[name] = found.value, found
        except UnreadableError as error:
            if key is None:
                or_chart = ", or complete the chart" * bool(field.chart or field.role)
                remedy = f"Pass it in `{passed_in}`{or_chart}."
                unread[name] = Problem(name, error.rule, f"{error} {remedy}")
    try:
        schema.check(record)
    except RefusedError as refusal:
        problems = {problem.field: problem for problem in refusal.problems} | unread
        raise RefusedError(list(problems.values())) from None
    if unread:
        raise RefusedError(list(unread.values()))
    given = {
        name: Reading(value, PASSED)
        for name, value in schema.values_of(record).items()
        if name in (*schema.needed, *exclusions)
    }
    return Filled(record | _other_fields(schema, chart, day, record), given | readings)


def _key_among(record: Mapping[str, object], name: str, field: ClinicalField) -> str | None:
    return next((key for key in (name, *field.columns) if key in record), None)


def _other_fields(
    schema: RecordSchema, chart: Chart, day: date, record: dict[str, object]
) -> dict[str, object]:
    """What else the chart validly holds, so that a challenger can be replayed on the trail."""
    others: dict[str, object] = {}
    for name, field in schema.definition.fields.items():
        if _key_among(record, name, field) is None:
            with suppress(UnreadableError, RefusedError):
                other = {name: _read(chart, field, day).value}
                schema.check(record | other)
                others |= other
    return others


def _read(chart: Chart, field: ClinicalField, day: date) -> Reading:
    if field.chart and field.chart.kind == "diagnosis":
        return read_diagnosis(chart, field.chart, day)
    if field.chart:
        return read_observed(chart.observations_of(field.chart.loinc), field, field.chart, day)
    if field.role == "age":
        return read_age(chart.patient, field, day)
    if field.role == "sex":
        return read_sex(chart.patient, field)
    raise UnreadableError("Its definition names no place for it in a chart.")
