"""Flags, from the chart's Conditions."""

import re
from datetime import date

from schemas.chart import ChartSource
from service.ehr.chart import Chart
from service.ehr.reading import Reading, UnreadableError
from service.ehr.resources import ICD10, SNOMED, Condition

_UNTRUE = {"refuted", "entered-in-error"}
_UNSURE = {"unconfirmed", "provisional", "differential"}
_OVER = {"resolved", "inactive", "remission"}
_NOT_THE_PATIENTS = ("family history", "screening", "at risk")


def read_diagnosis(chart: Chart, source: ChartSource, day: date) -> Reading:
    counted = [condition for condition in chart.conditions if _counts(condition, source, day)]
    coded = [condition for condition in counted if _is_coded(condition, source)]
    if sure := [c.address for c in coded if c.verification_status.codes().isdisjoint(_UNSURE)]:
        return Reading(True, "among the Conditions", tuple(sure))
    if coded:
        raise UnreadableError("A Condition suggests it but is not confirmed.")
    if any(_is_named(condition, source) for condition in counted):
        raise UnreadableError("A Condition's name suggests it, but its code is not a listed one.")
    if not chart.lists_all_conditions:
        raise UnreadableError("The patient's Conditions were not all supplied.")
    return Reading(False, "assumed, because no Condition lists it")


def _counts(condition: Condition, source: ChartSource, day: date) -> bool:
    """Whether it was so on that day."""
    onset = condition.onset_date_time or condition.onset_period.start
    if condition.verification_status.codes() & _UNTRUE or (onset and onset.date() > day):
        return False
    if source.ever:
        return True
    if end := condition.abatement_date_time or condition.abatement_period.end:
        return end.date() > day
    return condition.clinical_status.codes().isdisjoint(_OVER)


def _is_coded(condition: Condition, source: ChartSource) -> bool:
    prefixes = tuple(map(_plain, source.icd10))
    return not condition.code.codes(SNOMED).isdisjoint(source.snomed) or any(
        _plain(code).startswith(prefixes) for code in condition.code.codes(ICD10)
    )


def _plain(icd10: str) -> str:
    return icd10.replace(".", "").upper()


def _is_named(condition: Condition, source: ChartSource) -> bool:
    return any(
        _has_word(name, source.words) and not _has_word(name, source.unless + _NOT_THE_PATIENTS)
        for name in condition.code.names
    )


def _has_word(name: str, beginnings: tuple[str, ...]) -> bool:
    pattern = rf"\b(?:{'|'.join(map(re.escape, beginnings))})"
    return bool(beginnings and re.search(pattern, name, re.IGNORECASE))
