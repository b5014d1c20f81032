"""A chart's medicines, and whether each was being taken on the chart's day."""

from typing import Literal, NamedTuple

from scoring.charts.chart import Chart, read_once
from scoring.charts.codes import CodeSet
from scoring.charts.documents import Entry
from scoring.charts.resources import Concept, Medication, MedicationUse

# A supply seldom lasts longer.
SUPPLY_DAYS = 180
# An order is commonly renewed each year, and not always on time.
ORDER_DAYS = 400
_DISPENSE, _DOSE = "MedicationDispense", "MedicationAdministration"
USES = ("MedicationRequest", "MedicationStatement", _DISPENSE, _DOSE)
_NEVER_TAKEN = (
    "entered-in-error",
    "draft",
    "cancelled",
    "not-taken",
    "not-done",
    "intended",
    "declined",
)
_ENDED = ("stopped", "completed")
_NO_ORDER = ("proposal", "option")

State = Literal["current", "unsure", "later", "no"]


class Medicine(NamedTuple):
    """One entry about a medicine. `concepts` are the product and its ingredients."""

    use: MedicationUse
    concepts: list[Concept]
    state: State

    @property
    def may_be_taken(self) -> bool:
        return self.state in ("current", "unsure")

    def is_given_for(self, disease: CodeSet) -> bool:
        """Whether the entry gives the disease as its reason."""
        return any(each.is_like(disease) for each in self.use.reason_code)

    def is_like(self, codes: CodeSet) -> bool:
        """Whether the product or an ingredient is in the set, by its code or its name."""
        return any(each.is_like(codes) for each in self.concepts)


@read_once
def medicines_of(chart: Chart) -> list[Medicine]:
    """Those that were not first given later. Raises `RefusedError` if one is not valid."""
    medicines = (_medicine(chart, entry) for entry in chart.entries_of(*USES))
    return [each for each in medicines if each.state != "later"]


def _medicine(chart: Chart, entry: Entry) -> Medicine:
    use = entry.parse(MedicationUse)
    reference = use.medication_reference
    products = [each for each in use.contained if f"#{each.id}" == reference.reference]
    if (found := chart.find(reference)) and found.kind == "Medication":
        products.append(found.parse(Medication))
    concepts = [use.medication_codeable_concept]
    if reference.display:
        concepts.append(Concept(text=reference.display))
    for product in products:
        concepts.append(product.code)
        for part in product.ingredient:
            concepts += [part.item_codeable_concept, Concept(text=part.item_reference.display)]
    state = _state(chart, use, entry.kind)
    is_modified = state == "current" and use.modifier_extension
    return Medicine(use, concepts, "unsure" if is_modified else state)


def _state(chart: Chart, use: MedicationUse, kind: str) -> State:
    if (had_begun := chart.had_happened(use.start)) is False:
        return "later"
    if use.status in _NEVER_TAKEN or use.intent in _NO_ORDER or use.do_not_perform:
        return "no"
    if kind in (_DISPENSE, _DOSE):
        if use.status == "stopped" or (use.start and not chart.is_within(SUPPLY_DAYS, use.start)):
            return "no"
        # A dose in hospital does not show what the patient takes at home.
        is_supplied = kind == _DISPENSE and use.status == "completed" and use.start
        return "current" if is_supplied and had_begun else "unsure"
    if chart.is_past:
        return _past_state(chart, use)
    has_ended = use.status in _ENDED
    if end := use.effective_period.end:
        if end.date() < chart.day or (has_ended and end.date() == chart.day):
            return "no"
    elif has_ended:
        return "no"
    return "current" if use.status == "active" or has_ended else "unsure"


def _past_state(chart: Chart, use: MedicationUse) -> State:
    """Only dates count. The status is today's, and would tell who later died or left."""
    end = use.effective_period.end or use.planned_end
    if end and end.last_day < chart.day:
        return "no"
    if not (use.start and chart.had_happened(use.start)) or (end and end.date() < chart.day):
        return "unsure"
    return "current" if end or chart.is_within(ORDER_DAYS, use.start) else "unsure"
