"""Whether a parent, sibling or child had a disease early in life."""

import re

from schemas.chart import ChartSource
from schemas.fields import ClinicalField
from scoring.charts.chart import Chart
from scoring.charts.readers.coverage import coverage_in, require_conditions, require_whole
from scoring.charts.readers.values import ChartValue, UnreadableError, UnrecordedError
from scoring.charts.resources import FamilyMemberHistory
from scoring.charts.topics import FAMILY, Scope

# HL7's role codes, then SNOMED CT's, for first-degree relatives by blood.
_FIRST_DEGREE = {
    "male": ("FTH", "NFTH", "BRO", "NBRO", "TWINBRO", "SON", "SONC", "66839005", "70924004"),
    "female": ("MTH", "NMTH", "SIS", "NSIS", "TWINSIS", "DAU", "DAUC", "72705000", "27733009"),
    "": ("PRN", "NPRN", "SIB", "NSIB", "TWIN", "CHILD", "NCHILD"),
}
# Grandparents, aunts, uncles, cousins, half-siblings, and relatives by marriage or adoption.
_FURTHER = re.compile(
    "GR|AUNT|UNCLE|COUSN|NEPHEW|NIECE|HBRO|HSI|INLAW|STP|ADOPT|FOST|SPS|HUSB|WIFE"
)


def read_family_history(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """Few charts record a family's history, so one that says nothing is not read as "no"."""
    early_in_family, hints = chart.terminology.of(source), chart.terminology.named(*source.doubtful)
    listed = [each for each in chart.conditions if each.code.is_in(early_in_family)]
    if sure := [each.address for each in listed if not each.is_unsure]:
        return ChartValue(True, "among the Conditions", tuple(sure))
    relatives = [entry.parse(FamilyMemberHistory) for entry in chart.entries_of(FAMILY)]
    verdicts = [
        (_had_it_early(chart, relative, source), relative)
        for relative in relatives
        if relative.status != "entered-in-error" and not _is_further(relative)
        if chart.had_happened(relative.date) is not False
    ]
    if early := [relative.address for verdict, relative in verdicts if verdict]:
        return ChartValue(True, "in the family history", tuple(early))
    is_hinted = bool(listed) or any(each.code.is_in(hints) for each in chart.conditions)
    if is_hinted or any(verdict is None for verdict, _ in verdicts):
        raise UnreadableError("The chart leaves open which relatives had it, or at what age.")
    require_conditions(chart)
    require_whole(chart, coverage_in(chart, Scope(FAMILY)), "relatives' histories")
    addresses = tuple(relative.address for _, relative in verdicts if _is_close(relative))
    if not addresses:
        raise UnrecordedError("The chart records no history of a parent, sibling or child.")
    return ChartValue(False, "assumed, because no recorded close relative had it early", addresses)


def _is_close(relative: FamilyMemberHistory) -> bool:
    return any(relative.relationship.is_among(*roles) for roles in _FIRST_DEGREE.values())


def _is_further(relative: FamilyMemberHistory) -> bool:
    return any(_FURTHER.search(each.code) for each in relative.relationship.codes)


def _had_it_early(chart: Chart, relative: FamilyMemberHistory, source: ChartSource) -> bool | None:
    """None if the entry does not settle it."""
    disease = chart.terminology.named(*source.disease)
    limits = [
        limit
        for sex, limit in source.before_age.items()
        if relative.relationship.is_among(*_FIRST_DEGREE[sex]) or relative.sex.is_among(sex)
    ] or list(source.before_age.values())
    is_unknown = relative.status == "health-unknown" or relative.data_absent_reason
    verdict: bool | None = None if is_unknown else False
    for condition in relative.condition:
        is_sure = condition.code.is_in(disease) and not condition.modifier_extension
        age = condition.onset_age.years
        if is_sure and _is_close(relative) and age is not None and age < min(limits):
            return chart.had_happened(relative.date)
        if condition.code.is_like(disease) and (age is None or age < max(limits)):
            verdict = None
    return verdict
