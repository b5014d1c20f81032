"""Measurements and coded answers: the newest usable Observation within the field's age limit."""

from collections.abc import Iterator
from datetime import date, datetime
from math import inf
from statistics import fmean
from typing import NamedTuple

from schemas.chart import ChartSource
from schemas.fields import ClinicalField, Value
from service.ehr.reading import Reading, UnreadableError, has_come
from service.ehr.resources import LOINC, SNOMED, Component, Observation


class _Result(NamedTuple):
    time: datetime
    address: str
    part: Component


def read_observed(
    observations: list[Observation], field: ClinicalField, source: ChartSource, day: date
) -> Reading:
    """A newest result that cannot be read is refused: an older one would hide it."""
    results = list(_results(observations, source, day))
    if not results:
        raise UnreadableError(
            f"No usable Observation with LOINC {' or '.join(source.loinc)} dates from the "
            f"{source.within_days:,} days up to the assessment."
        )
    time = max(result.time for result in results)
    newest = {(r.address, r.part.model_dump_json()): r for r in results if r.time == time}.values()
    origin = f"recorded on {time.date()}"
    if source.kind == "answer":
        labels = {_label(result.part, source) for result in newest}
        if len(labels) > 1:
            raise UnreadableError("Its newest Observations contradict each other.", "value")
        value = field.value_of(field.labels.index(labels.pop()))
    else:
        value = _as_field([_size(result.part, source) for result in newest], field, source)
        origin += f", the mean of {len(newest)} results" if len(newest) > 1 else ""
    return Reading(value, origin, tuple(result.address for result in newest))


def _results(observations: list[Observation], source: ChartSource, day: date) -> Iterator[_Result]:
    for observation in observations:
        time = observation.time
        if time and has_come(time, day) and (day - time.date()).days <= source.within_days:
            for part in (observation, *observation.component):
                if not part.code.codes(LOINC).isdisjoint(source.loinc) and _has_value(part, source):
                    yield _Result(time, observation.address, part)


def _has_value(part: Component, source: ChartSource) -> bool:
    if answer := part.value_codeable_concept:
        return answer.codes(SNOMED).isdisjoint(source.unknown)
    number = part.value_quantity.value if part.value_quantity else part.value_integer
    return number is not None or bool(part.value_string or part.value_range)


def _label(part: Component, source: ChartSource) -> str:
    codes = part.value_codeable_concept.codes(SNOMED) if part.value_codeable_concept else set()
    labels = [label for label, known in source.answers.items() if not codes.isdisjoint(known)]
    if len(labels) != 1:
        raise UnreadableError("Its newest Observation has no known SNOMED CT answer.", "code")
    return labels[0]


def _size(part: Component, source: ChartSource) -> float:
    """In the unit whose size is 1."""
    quantity = part.value_quantity
    if part.value_range or (quantity and quantity.comparator):
        raise UnreadableError("Its newest Observation gives a bound, not a value.", "value")
    if quantity is None or quantity.value is None or quantity.unit_name not in source.units:
        raise UnreadableError(
            f"Its newest Observation is not a quantity in one of {', '.join(source.units)}.", "unit"
        )
    return quantity.value * source.units[quantity.unit_name]


def _as_field(sizes: list[float], field: ClinicalField, source: ChartSource) -> Value:
    if source.above is not None:
        return fmean(sizes) > source.above
    if source.at_least is not None:
        return fmean(sizes) >= source.at_least
    values = [size / source.units[str(field.unit)] for size in sizes]
    low, high = field.range or (-inf, inf)
    # A mean would hide an impossible result, which the schema must see and refuse.
    value = next((each for each in values if not low <= each <= high), fmean(values))
    return round(value, 0) if field.whole else value
