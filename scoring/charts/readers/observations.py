"""Measurements and coded answers: the newest usable Observation within the field's age limit."""

from collections.abc import Callable, Iterator
from datetime import datetime
from math import inf
from statistics import fmean
from typing import NamedTuple

from schemas.chart import ChartSource
from schemas.fields import ClinicalField, Value
from schemas.text.phrases import counted
from scoring.charts.chart import Chart
from scoring.charts.codes import CodeSet
from scoring.charts.readers.coverage import coverage_in, require_whole
from scoring.charts.readers.values import (
    ChartValue,
    UnreadableError,
    UnrecordedError,
    UnretrievedError,
)
from scoring.charts.resources import Component, Concept, Observation, Quantity
from scoring.charts.searches import FhirSearch, deciding
from scoring.charts.topics import OBSERVATION, Scope

# A search that may have missed the newest result is trusted only for one that is current anyway.
CURRENT_DAYS = 90
_CONFLICT = "An active Condition conflicts with the newest Observation"


class Result(NamedTuple):
    """An Observation or one of its components, with the Observation's time and address."""

    time: datetime
    address: str
    part: Component


def newest_results(
    chart: Chart, codes: CodeSet, days: int, has_value: Callable[[Component], bool]
) -> list[Result]:
    """Those that share the latest time, within so many days."""
    newest: list[Result] = []
    for time, observation in _timely(chart, codes, days):
        if newest and time < newest[0].time:
            continue
        for part in filter(has_value, observation.parts_in(codes)):
            if newest and time > newest[0].time:
                newest.clear()
            newest.append(Result(time, observation.address, part))
    # Two searches may both hold one Observation.
    return list({(r.address, repr(r.part)): r for r in newest}.values()) if newest[1:] else newest


def _timely(chart: Chart, codes: CodeSet, days: int) -> Iterator[tuple[datetime, Observation]]:
    """The patient's own Observations of the last days that mention one of the codes."""
    for search in chart.searches:
        for entry in search.observations_of(codes.bare):
            observation = chart.observation(entry)
            time = observation.time
            is_timely = time and chart.is_within(days, time) and chart.had_happened(time)
            if time and is_timely and chart.is_about_the_patient(observation):
                yield time, observation


def read_measurement(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """A newest result that cannot be read is refused: an older one would hide it."""
    codes = chart.terminology.of(source)
    results = newest_results(chart, codes, source.within_days, _has_number)
    notes = _check_is_newest(chart, source, results)
    if not results:
        raise _absence(source)
    value = as_field([_size(result.part, source) for result in results], field, source)
    origin = f"recorded on {results[0].time.date()}"
    origin += f", the mean of {len(results)} results" if len(results) > 1 else ""
    return ChartValue(value, origin, tuple(result.address for result in results), notes)


def read_answer(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """A current Condition may give the answer too, or dispute it."""
    codes, named = chart.terminology.of(source), chart.terminology.named
    answers = {label: named(*known) for label, known in source.answers.items()}
    unknown, any_answer = named(*source.unknown), named(*sum(source.answers.values(), ()))

    def labels_of(concept: Concept) -> set[str]:
        return {label for label in answers if concept.is_in(answers[label])}

    def has_answer(part: Component) -> bool:
        if answer := part.value_codeable_concept:
            is_unknown = answer.is_in(unknown) or answer.is_masked
            return not is_unknown or bool(labels_of(answer))
        return bool(part.value_string)

    results = newest_results(chart, codes, source.within_days, has_answer)
    notes = _check_is_newest(chart, source, results)
    current, doubtful = chart.current_conditions, named(*source.doubtful)
    listed = [condition for condition in current if condition.code.is_in(any_answer)]
    if results:
        given = [each.part.value_codeable_concept or Concept() for each in results]
        origin = f"recorded on {results[0].time.date()}"
    elif listed:
        if not (listed := [c for c in listed if not c.is_unsure]):
            raise UnreadableError("A Condition suggests an answer but is not confirmed.")
        given, origin = [each.code for each in listed], "among the Conditions"
    else:
        raise _absence(source)
    if not (labels := set().union(*map(labels_of, given))):
        raise UnreadableError("Its newest Observation has no known coded answer.", "code")
    if len(labels) > 1:
        raise UnreadableError("The chart's newest entries about it conflict.", "value")
    if disputing := [condition for condition in listed if labels_of(condition.code) != labels]:
        # A later answer may report a change, unless it denies that things were ever otherwise.
        is_later = all(each.time and each.time < results[0].time for each in disputing)
        if not is_later or any(each.is_in(named(*source.denials)) for each in given):
            raise UnreadableError(f"{_CONFLICT}.", "value")
        notes += (f"{field.label}: {_CONFLICT}, which is newer and was used.",)
    elif labels == {"no"} and any(c.code.is_like(doubtful) for c in current):
        notes += (f"{field.label}: An active Condition may conflict with the answer used.",)
    addresses = tuple(each.address for each in results or listed)
    return ChartValue(field.value_of(field.labels.index(labels.pop())), origin, addresses, notes)


def _check_is_newest(chart: Chart, source: ChartSource, results: list[Result]) -> tuple[str, ...]:
    """Raises if a part of the chart that did not arrive could change the results. Returns notes."""
    scope = Scope(OBSERVATION, chart.terminology.of(source).bare)
    searches = deciding(chart.searches, scope)
    if not results:
        lacking = [each for each in searches if each.lacks(scope)]
        if not (lacking and all(_goes_past(chart, s, scope, source.within_days) for s in lacking)):
            require_whole(chart, coverage_in(chart, scope), "Observations")
        return ()
    if not (partial := [each for each in searches if each.may_hide_newer(scope)]):
        return ()
    is_unsorted = any(s.is_cut_short and s.order_of(scope.codes) == "other" for s in partial)
    if is_unsorted or not chart.is_within(CURRENT_DAYS, results[0].time):
        raise UnretrievedError("Its Observations were not all supplied, so the newest is unknown.")
    return ("A search of Observations was cut short, so there may be newer results.",)


def _goes_past(chart: Chart, search: FhirSearch, scope: Scope, days: int) -> bool:
    """Whether a search's further pages can hold only results that are too old to use."""
    times = search.times_of(scope.codes)
    return bool(times) and not (chart.is_within(days, times[-1]) or search.may_hide_newer(scope))


def _absence(source: ChartSource) -> UnrecordedError:
    example = f", such as LOINC {source.loinc[0]}," if source.loinc else ""
    return UnrecordedError(
        f"No usable Observation{example} dates from the {counted(source.within_days, 'day')} up to "
        "the assessment."
    )


def bounded_result(chart: Chart, field: ClinicalField, side: str) -> float | None:
    """The limit in a newest result such as "<15", if `side` is its comparator's first sign."""
    assert field.chart
    codes, days = chart.terminology.of(field.chart), field.chart.within_days
    for result in newest_results(chart, codes, days, _has_number):
        bound = result.part.value_quantity or Quantity()
        scale = field.chart.scale_of(bound.unit_name)
        if bound.value is not None and scale and (bound.comparator or "").startswith(side):
            return bound.value * scale[0] + scale[1]
    return None


def _has_number(part: Component) -> bool:
    number = part.value_quantity.value if part.value_quantity else part.value_integer
    others = part.value_string or part.value_range or part.value_codeable_concept
    return number is not None or bool(others)


def _size(part: Component, source: ChartSource) -> float:
    """In the unit whose size is 1."""
    quantity = part.value_quantity or Quantity(value=part.value_integer)
    if part.value_range or quantity.comparator:
        raise UnreadableError("Its newest Observation gives a bound, not a value.", "value")
    if quantity.value is None or not (scale := source.scale_of(quantity.unit_name)):
        units = ", ".join(filter(None, source.units))
        raise UnreadableError(f"Its newest Observation is not a quantity in {units}.", "unit")
    return quantity.value * scale[0] + scale[1]


def as_field(sizes: list[float], field: ClinicalField, source: ChartSource) -> Value:
    """The field's value, from simultaneous results in the source's unit whose size is 1."""
    if source.above is not None:
        return fmean(sizes) > source.above
    if source.at_least is not None:
        return fmean(sizes) >= source.at_least
    factor, offset = source.scale_of(field.unit) or (1, 0)
    values = [(size - offset) / factor for size in sizes]
    low, high = field.range or (-inf, inf)
    # A mean would hide an impossible result, which the schema must see and refuse.
    value = next((each for each in values if not low <= each <= high), fmean(values))
    return round(value, 0) if field.whole else value


def unread_results(chart: Chart, name: str, source: ChartSource) -> Iterator[tuple[str, str, str]]:
    """The unknown units and answers among a field's results, each with its kind and system."""
    codes = chart.terminology.of(source)
    timely = _timely(chart, codes, source.within_days)
    for part in (part for _, observation in timely for part in observation.parts_in(codes)):
        if source.units and (quantity := part.value_quantity):
            if not source.scale_of(quantity.unit_name):
                yield "unit", name, quantity.unit_name or ""
        elif (answer := part.value_codeable_concept) and not chart.understands(answer):
            yield from (("answer", *code) for code in answer.codes)
