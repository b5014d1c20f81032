"""A prediction as a CDS Hooks card."""

from textwrap import shorten

from schemas.replies import Prediction
from service.ehr.bundles import Json
from service.ehr.filling import Filled
from service.ehr.wording import as_markdown, list_values, state_risk
from service.models import LoadedModel
from service.wording import list_reasons, list_warnings

LONGEST_SUMMARY = 139


def make_card(model: LoadedModel, filled: Filled, prediction: Prediction) -> Json:
    definition, risk = model.card.definition, f": {state_risk(prediction)}"
    outcome = shorten(definition.outcome.label, LONGEST_SUMMARY - len(risk), placeholder="…")
    sections = {
        "What raised and lowered the risk": [
            f"{reason.label}, {reason.value}: {reason.words.lower()}"
            for reason in list_reasons(prediction, definition)
        ],
        "Values used": list_values(filled.readings, definition),
        "Bear in mind": [
            *list_warnings(prediction, definition),
            *model.card.limits,
            f"For: {definition.population.label}. Prediction {prediction.id}.",
        ],
    }
    return {
        "summary": outcome + risk,
        "indicator": "warning" if prediction.prediction else "info",
        "source": {"label": f"corisk: {model.name}, version {model.version}"},
        "detail": "\n\n".join(
            "\n".join([f"**{title}**\n", *(f"- {as_markdown(line)}" for line in lines)])
            for title, lines in sections.items()
        ),
    }
