"""A prediction, a guideline's advice, or the reason why there is none, as a CDS Hooks card."""

from textwrap import shorten
from uuid import uuid4

from schemas.assessment import Assessment
from schemas.replies import Prediction
from schemas.text.phrases import listed
from scoring.charts.documents import Json
from scoring.charts.filling import Filled
from service.ehr.advice import sections_of
from service.ehr.wording import as_markdown, list_caveats, list_gaps, list_values, state_risk
from service.models import Loaded, LoadedModel, LoadedPathway
from service.wording import OVERRIDE_REASONS, labels_in_words, list_reasons, reference_in_words

LONGEST_SUMMARY = 139
LEAST_URGENCY_TO_WARN = 2
TOPICS = "urn:corisk:card-topic"
REASONS = "urn:corisk:override-reason"


def form_link(model: Loaded, base_url: str, *, can_launch: bool) -> Json:
    """To the form: filled from the chart if the health record can launch it, and else empty."""
    if can_launch:
        label, url = "Open the form, filled from the chart", f"{base_url}/launch"
        return {"label": label, "url": url, "type": "smart", "appContext": model.name}
    kind = "pathway" if isinstance(model, LoadedPathway) else "model"
    url = f"{base_url}/{kind}s/{model.name}"
    return {"label": f"Open this {kind}'s form", "url": url, "type": "absolute"}


def risk_card(model: LoadedModel, filled: Filled, prediction: Prediction, link: Json) -> Json:
    """Its `uuid` is the prediction's id, by which feedback finds the prediction."""
    definition, risk = model.card.definition, f": {state_risk(prediction, model.card)}"
    room = max(LONGEST_SUMMARY - len(risk), 20)
    reasons = list_reasons(prediction, definition)
    effects = (f"{each.label}, {each.value}: {each.words.lower()}" for each in reasons)
    sections = {
        "What raised and lowered the risk": [*effects, reference_in_words(prediction, definition)],
        "Values used": list_values(filled, definition),
        "Bear in mind": [
            *list_caveats(model, filled, prediction),
            f"For: {definition.population.label}. Prediction {prediction.id}.",
        ],
    }
    summary = shorten(definition.outcome.label, room, placeholder="…") + risk
    card = _card(model, summary, sections, model.name, link)
    indicator = "warning" if prediction.prediction else "info"
    return card | {"uuid": prediction.id, "indicator": indicator}


def quiet_card(model: LoadedModel, filled: Filled, link: Json) -> Json:
    """Names what the chart does not settle, and links to the form, where it can be entered."""
    definition = model.card.definition
    gaps = list_gaps(filled, definition)
    # It gives no value, since it has no audit record through which a kept reply could be erased.
    sections = {f"{definition.title} needs": [f"{label}: {why}" for label, why in gaps.items()]}
    summary = f"Risk not assessed. Check {listed(gaps, in_full=True)}"
    # A topic of its own, so that dismissing it hides no later warning.
    card = _card(model, summary, sections, f"{model.name}.incomplete", link)
    return card | {"uuid": str(uuid4()), "indicator": "info"}


def advice_card(pathway: LoadedPathway, filled: Filled, assessment: Assessment, link: Json) -> Json:
    """Its `uuid` is the assessment's id. A doubt is in the summary, since detail may be folded."""
    definition, advice, needs = pathway.card.definition, assessment.advice, assessment.needs
    summary = f"{assessment.guideline}: {advice.label}"
    if assessment.category:
        summary += f" (category: {assessment.category})"
    if to_check := needs or filled.doubts:
        summary += f". Check {labels_in_words(to_check, definition)}"
    topic = f"{pathway.name}.incomplete" if needs else pathway.name
    card = _card(pathway, summary, sections_of(pathway, filled, assessment), topic, link)
    is_urgent = advice.urgency >= LEAST_URGENCY_TO_WARN
    return card | {"uuid": assessment.id, "indicator": "warning" if is_urgent else "info"}


def _card(
    model: Loaded, summary: str, sections: dict[str, list[str]], topic: str, link: Json
) -> Json:
    detail = "\n\n".join(
        "\n".join([f"**{as_markdown(title)}**\n", *(f"- {as_markdown(x)}" for x in lines if x)])
        for title, lines in sections.items()
        if any(lines)
    )
    return {
        "summary": shorten(summary, LONGEST_SUMMARY, placeholder="…"),
        "source": {
            "label": f"corisk: {model.name}, version {model.version}",
            "topic": {"system": TOPICS, "code": topic, "display": model.card.definition.title},
        },
        "detail": detail,
        "overrideReasons": [
            {"system": REASONS, "code": code, "display": label}
            for code, label in OVERRIDE_REASONS.items()
        ],
        "links": [link],
    }
