"""Diagnoses, their types and the age at which they were made, from Conditions and Procedures."""

from schemas.chart import ChartSource
from schemas.derived import age_on
from schemas.errors import RefusedError
from schemas.fields import ClinicalField
from schemas.text.phrases import counted
from scoring.charts.chart import Chart, read_once
from scoring.charts.codes import CodeSet
from scoring.charts.medicines import medicines_of
from scoring.charts.readers.coverage import coverage_in, require_conditions, require_whole
from scoring.charts.readers.demographics import birth_date_of
from scoring.charts.readers.observations import newest_results
from scoring.charts.readers.values import ChartValue, UnreadableError, UnrecordedError, assumed_no
from scoring.charts.resources import Concept, Condition, Procedure
from scoring.charts.searches import Coverage, deciding
from scoring.charts.topics import CONDITION, OBSERVATION, PROCEDURE, Scope

_NOT_DONE = ("not-done", "entered-in-error", "preparation")


def read_diagnosis(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """Yes on any sure entry. No only if nothing suggests it, and nothing was left out."""
    disease, operations = chart.terminology.of(source), chart.terminology.named(*source.procedures)
    counting = _counting(chart, source)
    # A past operation is often listed as a Condition.
    alike = [c for c in counting if c.code.is_like(disease) or c.code.is_like(operations)]
    coded = [c for c in alike if c.code.is_in(disease) or c.code.is_in(operations)]
    if sure := [each.address for each in coded if is_sure(each, disease, operations)]:
        return ChartValue(True, "among the Conditions", tuple(sure))
    procedures = _procedures_like(chart, operations) if source.procedures else []
    listed = (each for each in procedures if each.code.is_in(operations))
    complete = (it for it in listed if it.status == "completed" and not it.modifier_extension)
    if done := [each.address for each in complete if chart.had_happened(each.time)]:
        return ChartValue(True, "among the Procedures", tuple(done))
    if source.statuses and (stated := _stated_by_observation(chart, source)):
        return stated
    if any(each.may_be_later for each in coded):
        raise UnreadableError("A Condition lists it, but its dates do not show that it had begun.")
    if coded:
        raise UnreadableError("A Condition suggests it but is not confirmed.")
    if procedures:
        raise UnreadableError("A Procedure suggests it, but is unfinished, undated or not listed.")
    others = [each.code for each in counting]
    foreign = [code for code in chart.foreign_conditions if code in others]
    if not all(each.code.is_in(chart.terminology.named("not_a_diagnosis")) for each in alike):
        raise UnreadableError("A Condition's name suggests it, but its code is not a listed one.")
    if any((code.codes or code.names) and not code.is_named for code in foreign):
        raise UnreadableError("A Condition has no code of a known system, and no readable name.")
    if source.suggested_by:
        _check_suggestions(chart, others, source)
    if source.doubtful:
        _check_medicines(chart, source)
    require_conditions(chart)
    notes = (
        *_unread(len(chart.unread_conditions), CONDITION),
        *(_check_procedures(chart) if source.procedures or source.suggested_by else ()),
        *_unsearched_status(chart, field, source),
    )
    ended = chart.conditions if len(counting) < len(chart.conditions) else ()
    had_it = any(each.code.is_in(disease) for each in ended)
    reason = "no current Condition lists it" if had_it else "no Condition lists it"
    return assumed_no(reason, sum(code.is_named for code in foreign), notes)


def read_onset_age(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """The age at the earliest onset. The day on which a Condition was recorded is no onset."""
    require_conditions(chart)
    codes, born = chart.terminology.of(source), birth_date_of(chart, field)
    listed = [c for c in chart.conditions if c.code.is_in(codes) and not c.is_unsure]
    onsets: list[tuple[float, str, str]] = []
    for each in listed:
        if each.onset:
            age = age_on(each.onset.date(), born)
            onsets.append((age, each.address, "derived from the onset and the birth date"))
        elif each.onset_age.years is not None:
            onsets.append((each.onset_age.years, each.address, "the recorded onset"))
    if not onsets:
        raise UnrecordedError("No Condition gives its onset.")
    first, address, origin = min(onsets)
    if any(c.recorded_date and age_on(c.recorded_date.date(), born) < int(first) for c in listed):
        raise UnreadableError("A Condition records it earlier than any onset that is given.")
    return ChartValue(float(first), origin, (address,))


def read_type(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """The one type of a disease that a sure code gives, unless any entry suggests another."""
    require_conditions(chart)
    disease = chart.terminology.of(source)
    types = {label: chart.terminology.named(*lists) for label, lists in source.answers.items()}
    any_type = chart.terminology.named(*sum(source.answers.values(), ()))
    # Other diseases have a "type 2" too, so a name counts only in a Condition about this one.
    counting = _counting(chart, source)
    about_it = [c for c in counting if c.code.is_like(disease) or c.code.is_in(any_type)]
    suggested = [label for label in types if any(c.code.is_like(types[label]) for c in about_it)]
    if len(suggested) > 1:
        raise UnreadableError("The Conditions give more than one type.", "conflict")
    if not suggested:
        raise UnrecordedError("No Condition gives the type.")
    codes = types[suggested[0]]
    sure = [c.address for c in about_it if c.code.is_in(codes) and is_sure(c, disease)]
    if not sure:
        doubt = "A Condition suggests a type, but is not confirmed or has no code for it."
        raise UnreadableError(doubt, "doubt")
    return ChartValue(suggested[0], "among the Conditions", tuple(sure))


def _counting(chart: Chart, source: ChartSource) -> list[Condition]:
    conditions = chart.conditions if source.ever else chart.current_conditions
    if not (days := source.lasts_days):
        return conditions
    return [c for c in conditions if not c.time or chart.is_within(days, c.time)]


def is_sure(condition: Condition, *lists: CodeSet) -> bool:
    """A disease's code is sometimes borrowed for a relative's, which only the text then shows."""
    mentions = {said for each in lists for said in each.mentions(condition.code.text or "")}
    return not condition.is_unsure and mentions != {False}


def _procedures_like(chart: Chart, codes: CodeSet) -> list[Procedure]:
    """Those that may have been done by the chart's day, and whose code or name fits."""
    procedures = (entry.parse(Procedure) for entry, code in chart.procedures if code.is_like(codes))
    begun = (each for each in procedures if chart.had_happened(each.time) is not False)
    return [each for each in begun if each.status not in _NOT_DONE]


def _stated_by_observation(chart: Chart, source: ChartSource) -> ChartValue | None:
    questions, days = chart.terminology.named(*source.statuses), source.lasts_days
    results = newest_results(
        chart, questions, days or source.within_days, lambda it: bool(it.value_codeable_concept)
    )
    for time, address, part in results:
        if (answer := part.value_codeable_concept) and answer.is_in(chart.terminology.of(source)):
            return ChartValue(True, f"recorded on {time.date()}", (address,))
    # Few charts have such an Observation, so only a failed search for it is a gap.
    scope = Scope(OBSERVATION, questions.bare)
    its_own = [search for search in chart.searches if search.scope.codes & questions.bare]
    if not results and any(each.lacks(scope) for each in deciding(its_own, scope)):
        require_whole(chart, Coverage.INCOMPLETE, "Observations")
    return None


def _unsearched_status(chart: Chart, field: ClinicalField, source: ChartSource) -> tuple[str, ...]:
    if not source.statuses or chart.is_whole:
        return ()
    codes = chart.terminology.named(*source.statuses).bare
    if any(each.scope.codes & codes or each.observations_of(codes) for each in chart.searches):
        return ()
    return (f"{field.label}: its Observations were not supplied, so only a Condition is seen.",)


def _check_suggestions(chart: Chart, conditions: list[Concept], source: ChartSource) -> None:
    """Raises for a current Condition or a recent Procedure that often goes with the diagnosis."""
    codes = chart.terminology.named(*source.suggested_by)
    if any(each.is_like(codes) for each in conditions):
        raise UnreadableError("A Condition suggests it, but does not state it.")
    for each in _procedures_like(chart, codes):
        # A period that has no end may still be running.
        last = each.performed_date_time or each.performed_period.end
        if last is None or chart.is_within(source.within_days, last):
            raise UnreadableError("A Procedure suggests it, but no Condition states it.")


@read_once
def _check_procedures(chart: Chart) -> tuple[str, ...]:
    """Procedures only add to the Conditions, so they may be unknown, though not held back."""
    coverage = coverage_in(chart, Scope(PROCEDURE), (code for _, code in chart.procedures))
    if coverage is Coverage.UNKNOWN or (coverage is Coverage.UNSEARCHED and not chart.is_whole):
        return ("Procedures were not supplied, so a past operation is seen only as a Condition.",)
    require_whole(chart, coverage, "Procedures")
    return _unread(sum(not chart.can_read(code) for _, code in chart.procedures), PROCEDURE)


def _check_medicines(chart: Chart, source: ChartSource) -> None:
    """Such medicines have other uses too, so they prove nothing."""
    usual = chart.terminology.named(*source.doubtful)
    try:
        medicines = medicines_of(chart)
    except RefusedError:
        raise UnreadableError("A medicine that could suggest it is not valid R4.") from None
    if any(each.may_be_taken and each.is_like(usual) for each in medicines):
        raise UnreadableError("A current medicine suggests it, but no Condition states it.")


def _unread(count: int, kind: str) -> tuple[str, ...]:
    if not count:
        return ()
    return (f"{counted(count, kind)} could not be read, for lack of a name or a listed code.",)
