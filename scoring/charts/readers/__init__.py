"""One reader for each kind of chart source. Each takes the chart, the field and its source."""

from collections.abc import Callable, Mapping
from math import inf, nextafter

from schemas.chart import ChartSource
from schemas.derived import DERIVATIONS
from schemas.fields import ClinicalField
from schemas.standard import standard_fields
from scoring.charts.chart import Chart, read_once
from scoring.charts.readers.demographics import read_age, read_race, read_sex
from scoring.charts.readers.derived import derive
from scoring.charts.readers.diagnoses import read_diagnosis, read_onset_age, read_type
from scoring.charts.readers.family import read_family_history
from scoring.charts.readers.medicines import read_medication
from scoring.charts.readers.observations import bounded_result, read_answer, read_measurement
from scoring.charts.readers.values import (
    ChartValue,
    Found,
    UnreadableError,
    UnrecordedError,
    UnretrievedError,
)

_UNDERIVED = "It cannot be derived from the values that the chart gives."
_READERS: dict[str, Callable[[Chart, ClinicalField, ChartSource], ChartValue]] = {
    "measurement": read_measurement,
    "answer": read_answer,
    "diagnosis": read_diagnosis,
    "onset": read_onset_age,
    "type": read_type,
    "medication": read_medication,
    "family_history": read_family_history,
    "race": read_race,
}


def read_field(
    chart: Chart, field: ClinicalField, standard: str | None, passed: Mapping[str, Found]
) -> Found:
    """As the chart records it, or else by the derivation of the field `standard`, if it has one.

    `passed` are standard fields that outrank the chart, and so does what is derived from them.
    """
    try:
        found: Found = _recorded(chart, field)
    except UnreadableError as error:
        # Without its frames, which would keep the chart alive until the next collection.
        found = error.with_traceback(None)
    if standard not in DERIVATIONS:
        return found
    names = DERIVATIONS[standard].sources
    is_outranked = any(name in passed and not standard_fields()[name].role for name in names)
    if isinstance(found, ChartValue) and not is_outranked:
        return found
    sources = {name: passed.get(name) or read_standard(chart, name) for name in names}
    if derived := derive(field, standard, sources):
        return derived
    lacks_one = any(isinstance(each, UnrecordedError) for each in sources.values())
    if lacks_one or not isinstance(found, UnrecordedError):
        return found
    unretrieved = (each for each in sources.values() if isinstance(each, UnretrievedError))
    return next(unretrieved, UnreadableError(_UNDERIVED))


@read_once
def read_standard(chart: Chart, name: str) -> Found:
    return read_field(chart, standard_fields()[name], name, {})


def _recorded(chart: Chart, field: ClinicalField) -> ChartValue:
    if field.chart:
        found = _READERS[field.chart.kind](chart, field, field.chart)
        if found.value is False:
            _check_results(chart, field.chart)
        return found
    if field.role == "age":
        return read_age(chart, field)
    if field.role == "sex":
        return read_sex(chart.patient, field)
    if field.standard == "region":
        raise UnrecordedError("A chart does not record it, and this site has set no CORISK_REGION.")
    raise UnrecordedError("No place in a chart is known for it.")


def _check_results(chart: Chart, source: ChartSource) -> None:
    """Raises if the newest result of a test suggests a diagnosis that the chart does not list."""
    for side, limits in (("<", source.doubt_below), (">", source.doubt_from)):
        for name, limit in limits.items():
            field, found = standard_fields()[name], read_standard(chart, name)
            if isinstance(found, ChartValue):
                result = float(found.value or 0)
            elif (bound := bounded_result(chart, field, side)) is not None:
                result = nextafter(bound, -inf) if side == "<" else bound
            else:
                continue
            if (result < limit) == (side == "<"):
                raise UnreadableError(f"{field.label} suggests it, but no Condition states it.")
