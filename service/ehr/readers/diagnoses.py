"""Diagnoses and the age at which they were made, from Conditions and Procedures."""

from schemas.chart import ChartSource
from schemas.derived import age_on
from schemas.fields import ClinicalField
from service.ehr.charts.chart import Chart, says_none
from service.ehr.charts.codes import CodeSet
from service.ehr.charts.resources import Concept, Condition, Procedure
from service.ehr.charts.searches import Coverage, coverage_of
from service.ehr.charts.topics import CONDITION, PROCEDURE, Scope
from service.ehr.readers.demographics import birth_date_of
from service.ehr.readers.observations import newest_results, scope_of
from service.ehr.readers.values import ChartValue, UnreadableError, require_whole

_NOT_DONE = ("not-done", "entered-in-error", "preparation")


def read_diagnosis(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """Yes on any sure entry. No only if nothing suggests it, and nothing was left out."""
    named = chart.terminology.named
    # A past operation is often listed as a Condition.
    lists = [chart.terminology.of(source), named(*source.procedures)]
    listing = [c for c in chart.conditions if any(each.holds(c.code.codes) for each in lists)]
    coded = [condition for condition in listing if _counts(chart, condition, source)]
    if sure := [condition.address for condition in coded if not condition.is_unsure]:
        return ChartValue(True, "among the Conditions", tuple(sure))
    procedures = _procedures_like(chart, lists[1]) if source.procedures else []
    done = [p for p in procedures if p.status == "completed" and lists[1].holds(p.code.codes)]
    if done:
        return ChartValue(True, "among the Procedures", tuple(each.address for each in done))
    if stated := _stated_by_observation(chart, source):
        return stated
    if coded:
        raise UnreadableError("A Condition suggests it but is not confirmed.")
    if procedures:
        raise UnreadableError("A Procedure suggests it, but is unfinished or has no listed code.")
    counted = [c.code for c in chart.conditions if _counts(chart, c, source)]
    others = [code for code in counted if not named("not_a_diagnosis").holds(code.codes)]
    if any(each.fits(code.names) for each in lists for code in others):
        raise UnreadableError("A Condition's name suggests it, but its code is not a listed one.")
    require_conditions(chart)
    notes = _check_readable(chart, counted)
    notes += _check_procedures(chart) if source.procedures else ()
    by_name = sum(bool(code.names) and not _has_known_system(chart, code) for code in counted)
    origin = f"assumed, because no {'current ' * bool(listing)}Condition lists it"
    origin += f"; {by_name} could be read only by name" if by_name else ""
    return ChartValue(False, origin, notes=notes)


def read_onset_age(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """The age at the earliest onset. The day on which a Condition was recorded is no onset."""
    require_conditions(chart)
    codes, born = chart.terminology.of(source), birth_date_of(chart.patient, field)
    listed = [c for c in chart.conditions if codes.holds(c.code.codes) and not c.is_unsure]
    onsets = [
        (age, condition.address, condition.onset is not None)
        for condition in listed
        for onset in [condition.onset]
        if (age := age_on(onset.date(), born) if onset else condition.onset_age.years) is not None
    ]
    if not onsets:
        raise UnreadableError("No Condition gives its onset.")
    age, address, is_derived = min(onsets)
    if any(c.recorded_date and age_on(c.recorded_date.date(), born) < int(age) for c in listed):
        raise UnreadableError("A Condition records it earlier than any onset that is given.")
    origin = "derived from the onset and the birth date" if is_derived else "the recorded onset"
    return ChartValue(float(age), origin, (address,))


def _counts(chart: Chart, condition: Condition, source: ChartSource) -> bool:
    time = condition.time
    if source.lasts_days and time and (chart.day - time.date()).days > source.lasts_days:
        return False
    return source.ever or not chart.was_over(condition)


def _procedures_like(chart: Chart, codes: CodeSet) -> list[Procedure]:
    """Those that may have been done by the chart's day, and whose code or name fits."""
    procedures = (entry.parse(Procedure) for entry, code in chart.procedures if code.is_like(codes))
    return [
        each
        for each in procedures
        for time in [each.performed_date_time or each.performed_period.start]
        if each.status not in _NOT_DONE and (time is None or chart.has_come(time))
    ]


def _stated_by_observation(chart: Chart, source: ChartSource) -> ChartValue | None:
    questions, days = chart.terminology.named(*source.statuses), source.lasts_days
    results = newest_results(
        chart, questions, days or source.within_days, lambda it: bool(it.value_codeable_concept)
    )
    for time, address, part in results:
        if chart.terminology.of(source).holds((part.value_codeable_concept or Concept()).codes):
            return ChartValue(True, f"recorded on {time.date()}", (address,))
    # Few charts have such an Observation, so only a failed search for it is a gap.
    scope = scope_of(questions)
    its_own = [search for search in chart.searches if search.scope.codes & scope.codes]
    if not results:
        require_whole(coverage_of(its_own, scope), "Observations", may_be_unsearched=True)
    return None


def require_conditions(chart: Chart) -> None:
    """Raises unless a Condition that the chart does not list can be taken to be absent."""
    coverage = chart.coverage(Scope(CONDITION), (each.code for each in chart.conditions))
    require_whole(coverage, "Conditions", may_be_unsearched=chart.is_whole)


def _check_readable(chart: Chart, codes: list[Concept]) -> tuple[str, ...]:
    """Raises for a Condition of which nothing can be told. Returns a note on the doubtful ones."""
    nameless = [code for code in codes if not code.names]
    if any(code.codes and not _has_known_system(chart, code) for code in nameless):
        raise UnreadableError("A Condition has no SNOMED CT or ICD code, and no name.")
    return _count_unread(chart, [each.code for each in chart.conditions], CONDITION)


def _check_procedures(chart: Chart) -> tuple[str, ...]:
    coverage = chart.coverage(Scope(PROCEDURE), (code for _, code in chart.procedures))
    require_whole(coverage, "Procedures", may_be_unsearched=True)
    if coverage is Coverage.UNSEARCHED and not chart.is_whole:
        return ("Procedures were not supplied, so a past operation is seen only as a Condition.",)
    return _count_unread(chart, [code for _, code in chart.procedures], PROCEDURE)


def _count_unread(chart: Chart, codes: list[Concept], kind: str) -> tuple[str, ...]:
    count = sum(not (code.names or chart.understands(code)) for code in codes)
    subject = f"{count} {kind}{'s' * (count > 1)}"
    return (f"{subject} could not be read, for lack of a name or a listed code.",) if count else ()


def _has_known_system(chart: Chart, concept: Concept) -> bool:
    systems = (each.system for each in concept.codes)
    return says_none(concept) or not chart.terminology.systems.isdisjoint(systems)
