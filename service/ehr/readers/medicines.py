"""Whether the patient takes a kind of medicine, from requests, statements and dispenses."""

from typing import Literal, NamedTuple

from schemas.chart import ChartSource
from schemas.fields import ClinicalField
from service.ehr.charts.chart import Chart
from service.ehr.charts.codes import CodeSet
from service.ehr.charts.documents import Entry
from service.ehr.charts.resources import Concept, Medication, MedicationUse
from service.ehr.charts.searches import Coverage
from service.ehr.charts.topics import MEDICATION, Scope
from service.ehr.readers.diagnoses import require_conditions
from service.ehr.readers.values import ChartValue, UnreadableError, require_whole

_KINDS = ("MedicationRequest", "MedicationStatement", "MedicationDispense")
_NEVER_TAKEN = ("entered-in-error", "draft", "cancelled", "not-taken", "intended", "declined")
_NO_ORDER = ("proposal", "option")
# A supply seldom lasts longer.
DISPENSED_DAYS = 180

State = Literal["current", "unsure", "ended on no date", "later", "no"]


class _Medicine(NamedTuple):
    use: MedicationUse
    # The product, and its ingredients.
    concepts: list[Concept]
    state: State

    def is_like(self, codes: CodeSet) -> bool:
        return any(each.is_like(codes) for each in self.concepts)


def read_medication(chart: Chart, field: ClinicalField, source: ChartSource) -> ChartValue:
    """A medicine that has other uses counts only beside the disease that it may be treating."""
    named = chart.terminology.named
    usual, other, disease = chart.terminology.of(source), named(*source.doubtful), source.disease
    medicines = [_medicine(chart, entry) for entry in chart.entries_of(*_KINDS)]
    has_disease = any(
        named(*disease).holds(each.code.codes) and not (each.is_unsure or chart.was_over(each))
        for each in chart.conditions
    )
    listed = [each for each in medicines if each.is_like(usual) or each.is_like(other)]
    taken = [
        each.use.address
        for each in listed
        if each.state == "current"
        and (each.is_like(usual) or has_disease or _is_for(each.use, named(*disease)))
    ]
    if taken:
        return ChartValue(True, "among the current medicines", tuple(taken))
    states = {each.state for each in listed}
    if "current" in states:
        raise UnreadableError("A current medicine may be for this, or for something else.")
    # On a past day, a course that was later renewed may well have been running.
    if "unsure" in states or {"ended on no date", "later"} <= states:
        raise UnreadableError("The chart does not show whether such a medicine is being taken.")
    current = [each for each in medicines if each.state in ("current", "unsure")]
    coverage = chart.coverage(Scope(MEDICATION), (c for each in current for c in each.concepts))
    require_whole(coverage, "medicines", may_be_unsearched=chart.is_whole)
    if not all(any(c.names or chart.understands(c) for c in each.concepts) for each in current):
        raise UnreadableError("A current medicine has no name, and no code that is listed.")
    if coverage is not Coverage.UNSEARCHED:
        return ChartValue(False, "assumed, because no current medicine is of that kind")
    require_conditions(chart)
    if has_disease:
        raise UnreadableError("The chart lists a disease that they treat, and no medicines at all.")
    return ChartValue(False, "assumed, because the chart lists no medicines, nor a need for them")


def _medicine(chart: Chart, entry: Entry) -> _Medicine:
    use = entry.parse(MedicationUse)
    reference = use.medication_reference
    products = [each for each in use.contained if f"#{each.id}" == reference.reference]
    if (found := chart.find(reference)) and found.kind == "Medication":
        products.append(found.parse(Medication))
    concepts = [use.medication_codeable_concept, Concept(text=reference.display)]
    for product in products:
        concepts += [product.code, *(each.item_codeable_concept for each in product.ingredient)]
    return _Medicine(use, concepts, _state(chart, use, entry.kind))


def _state(chart: Chart, use: MedicationUse, kind: str) -> State:
    if use.status in _NEVER_TAKEN or use.intent in _NO_ORDER or use.do_not_perform:
        return "no"
    if use.start and not chart.has_come(use.start):
        return "later"
    if kind == "MedicationDispense":
        is_recent = use.start and chart.is_within(DISPENSED_DAYS, use.start)
        return "current" if use.status == "completed" and is_recent else "no"
    has_ended = use.status in ("stopped", "completed")
    if end := use.effective_period.end:
        if end.date() < chart.day or (has_ended and end.date() == chart.day):
            return "no"
    elif has_ended:
        return "ended on no date"
    return "current" if use.status == "active" or has_ended else "unsure"


def _is_for(use: MedicationUse, disease: CodeSet) -> bool:
    return any(each.is_like(disease) for each in use.reason_code)
