"""Flags, from the chart's Conditions."""

import re
from datetime import date

from schemas.chart import ChartSource
from service.ehr.chart import Chart
from service.ehr.reading import Reading, UnreadableError, has_come
from service.ehr.resources import ICD10, SNOMED, Condition

_UNTRUE = {"refuted", "entered-in-error"}
_UNSURE = {"unconfirmed", "provisional", "differential"}
_OVER = {"resolved", "inactive", "remission"}
_NOT_THE_PATIENTS = ("family history", "fh:", "fhx", "screening", "at risk")


def read_diagnosis(chart: Chart, source: ChartSource, day: date) -> Reading:
    begun = [condition for condition in chart.conditions if _had_begun(condition, day)]
    counted = [condition for condition in begun if source.ever or not _was_over(condition, day)]
    coded = [condition for condition in counted if _is_coded(condition, source)]
    if sure := [c.address for c in coded if c.verification_status.codes().isdisjoint(_UNSURE)]:
        return Reading(True, "among the Conditions", tuple(sure))
    if coded:
        raise UnreadableError("A Condition suggests it but is not confirmed.")
    if any(_is_named(condition, source) for condition in counted):
        raise UnreadableError("A Condition's name suggests it, but its code is not a listed one.")
    if not chart.lists_all_conditions:
        raise UnreadableError("The patient's Conditions were not all supplied.")
    uncoded = [c.code for c in counted if not (c.code.codes(SNOMED) or c.code.codes(ICD10))]
    if any(code.coding and not any(code.names) for code in uncoded):
        raise UnreadableError("A Condition has no SNOMED CT or ICD-10 code, and no name.")
    current = "current " * any(_is_coded(condition, source) for condition in begun)
    by_name = f"; {len(uncoded)} could be read only by name" if uncoded else ""
    return Reading(False, f"assumed, because no {current}Condition lists it{by_name}")


def _had_begun(condition: Condition, day: date) -> bool:
    onset = condition.onset_date_time or condition.onset_period.start
    is_true = condition.verification_status.codes().isdisjoint(_UNTRUE)
    return is_true and (onset is None or has_come(onset, day))


def _was_over(condition: Condition, day: date) -> bool:
    if end := condition.abatement_date_time or condition.abatement_period.end:
        return has_come(end, day)
    return not condition.clinical_status.codes().isdisjoint(_OVER)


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


def _has_word(name: str, words: tuple[str, ...]) -> bool:
    """An abbreviation, which is in capitals, is a whole word. Any other may begin one."""
    either = "|".join(re.escape(word) + r"\b" * word.isupper() for word in words)
    return bool(words and re.search(rf"\b(?:{either})", name, re.IGNORECASE))
