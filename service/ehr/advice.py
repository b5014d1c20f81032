"""A pathway's assessment of a chart, in the sentences that both adapters use."""

from schemas.assessment import Assessment, Benefit
from schemas.replies import Prediction
from scoring.charts.filling import Filled
from service.ehr.wording import list_values
from service.models import LoadedPathway
from service.wording import (
    advised_risk_in_words,
    goal_in_words,
    labels_in_words,
    percent,
    word_warnings,
)


def state_advice(assessment: Assessment) -> str:
    """The advice as the guideline's, with its year."""
    return f"{assessment.guideline}: {assessment.advice.label}. {assessment.advice.text}"


def state_figure(risk: Prediction) -> str:
    """The equation's risk, without its threshold, since the pathway's rules decide."""
    figure = advised_risk_in_words(risk)
    return f"{risk.outcome}: {figure} ({risk.model}, version {risk.version})"


def sections_of(
    pathway: LoadedPathway, filled: Filled, assessment: Assessment
) -> dict[str, list[str]]:
    """All that the reader should see, under headings. A section may be empty."""
    definition, needs, goal = pathway.card.definition, assessment.needs, assessment.ldl_goal
    reasons, doubts = {g.field: g.reason for g in filled.gaps}, filled.doubts

    def with_reason(name: str) -> str:
        return f"{definition.accepted[name].label}: {reasons.get(name, 'It was not given.')}"

    said = [state_advice(assessment)]
    if assessment.category:
        said.append(f"Category: {assessment.category}.")
    if goal:
        said.append(f"LDL goal: {goal_in_words(goal)}.")
    said += assessment.because
    if assessment.risk:
        said.append(f"{state_figure(assessment.risk)}.")
    caveats = [
        *assessment.notes,
        *dict.fromkeys(note for each in filled.values.values() for note in each.notes),
        *word_warnings(pathway.schema.check(filled.record).findings, definition),
        *(assessment.risk.warnings if assessment.risk else ()),
    ]
    if unchecked := [name for name in assessment.unchecked if name not in (*needs, *doubts)]:
        caveats.append(f"Not checked, for want of: {labels_in_words(unchecked, definition)}.")
    return {
        "What the guideline says": said,
        "Measure or ask": list(map(with_reason, needs)),
        "In doubt, so not counted": [with_reason(name) for name in doubts if name not in needs],
        "What treatment would change": [
            *map(_state_benefit, assessment.benefit),
            assessment.benefit_limits or "",
        ],
        "Values used": list_values(filled, definition),
        "Bear in mind": [*dict.fromkeys(caveats), *pathway.card.limits],
    }


def _state_benefit(benefit: Benefit) -> str:
    effect = f"hazard ratio {benefit.hazard_ratio:.2f}"
    if benefit.probability and (patients := benefit.number_needed_to_treat):
        effect += f", risk {percent(benefit.probability)}, number needed to treat {patients:.0f}"
    return f"{benefit.label}: {effect}. Harms: {benefit.harms}"
