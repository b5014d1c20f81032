"""Every standard field of one chart, for a row of a population's table."""

from collections.abc import Iterable
from datetime import date
from functools import cache
from math import isnan
from typing import NamedTuple

from msgspec import Raw

from schemas.fields import ClinicalField, Value
from schemas.standard import standard_fields
from scoring.charts.chart import Chart
from scoring.charts.documents import entry_of
from scoring.charts.filling import UNUSABLE
from scoring.charts.medicines import medicines_of
from scoring.charts.readers import read_standard
from scoring.charts.readers.derived import encoded
from scoring.charts.readers.observations import unread_results
from scoring.charts.readers.values import ChartValue, UnrecordedError
from scoring.charts.searches import FhirSearch
from scoring.charts.terminology import Terminology
from scoring.charts.topics import CONDITION, MEDICATION, Scope, topic_of

_Size = float | bool
# The first of each pair cannot exceed the second, or be true without it.
_AT_MOST = (
    ("diastolic_bp", "systolic_bp"),
    ("hdl", "total_cholesterol"),
    ("diabetes_onset_age", "age"),
    ("known_coronary_disease", "known_cardiovascular_disease"),
    ("severe_kidney_disease", "chronic_kidney_disease"),
)


class ChartRecord(NamedTuple):
    """A field that is in neither `values` nor `doubts` is not recorded."""

    values: dict[str, Value]
    # The reason for each, which quotes no value.
    doubts: dict[str, str]
    notes: list[str]


def chart_of(
    resources: Iterable[bytes], terminology: Terminology, day: date, incomplete: Iterable[str] = ()
) -> Chart:
    """The chart of all that a source holds on a patient, but for the `incomplete` resource types.

    Raises `RefusedError`.
    """
    everything = FhirSearch(Scope())
    everything.lost.update(map(topic_of, incomplete))
    for number, json in enumerate(resources, start=1):
        everything.keep(entry_of(Raw(json), number=number))
    # The source was asked for medicines, so a patient without any has none.
    return Chart([everything, FhirSearch(Scope(MEDICATION))], terminology, day, is_whole=True)


@cache
def charted_fields() -> dict[str, ClinicalField]:
    """The standard fields that a chart can give."""
    return {name: it for name, it in standard_fields().items() if it.chart or it.role}


def observation_codes(terminology: Terminology) -> frozenset[str]:
    """The bare codes of all Observations that are read, or whose components are."""
    codes: set[str] = set()
    for source in (field.chart for field in charted_fields().values() if field.chart):
        codes.update(source.panels, source.statuses)
        if source.kind in ("measurement", "answer"):
            codes |= terminology.of(source).bare
    return frozenset(codes)


def read_record(chart: Chart) -> ChartRecord:
    """Raises `RefusedError` if a resource that is read is not valid."""
    values: dict[str, Value] = {}
    doubts: dict[str, str] = {}
    notes: list[str] = []
    for name, field in charted_fields().items():
        found = read_standard(chart, name)
        if not isinstance(found, ChartValue):
            if not isinstance(found, UnrecordedError):
                doubts[name] = str(found)
        elif field.range and isnan(encoded(field, found)):
            doubts[name] = UNUSABLE
        else:
            values[name] = found.value
            notes += found.notes
    for pair in _AT_MOST:
        lesser, greater = map(values.get, pair)
        if isinstance(lesser, _Size) and isinstance(greater, _Size) and lesser > greater:
            for name in (name for name in pair if name != "age"):
                del values[name]
                doubts[name] = UNUSABLE
    return ChartRecord(values, doubts, list(dict.fromkeys(notes)))


def unread_codes(chart: Chart) -> set[tuple[str, str, str]]:
    """The kind, system and code of what could be read only by its name, or not at all."""
    concepts = [(CONDITION, code) for code in (*chart.foreign_conditions, *chart.unread_conditions)]
    for medicine in (each for each in medicines_of(chart) if each.may_be_taken):
        if not (
            medicine.is_like(chart.terminology.everything)
            or any(map(chart.understands, medicine.concepts))
        ):
            concepts += [(MEDICATION, each) for each in medicine.concepts]
    unread = {(kind, *code) for kind, concept in concepts for code in concept.codes}
    for name, field in charted_fields().items():
        if field.chart and field.chart.kind in ("measurement", "answer"):
            unread.update(unread_results(chart, name, field.chart))
    return unread
