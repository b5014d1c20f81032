"""The pages' templates, and the words that they can call for."""

from datetime import datetime

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from schemas.card import Card
from schemas.pathway import pathway_names
from service import wording
from service.web.form import UNMEASURED
from service.web.units import LIPIDS, offered

PROVENANCES = {"published": "Published", "trained": "Trained here", "imported": "Imported"}
VERDICTS = {
    "use": "fit to use",
    "recalibrate": "recalibrate",
    "do-not-use": "do not use",
    "unclear": "unclear",
}


def _origin(card: Card) -> str:
    if card.pathway:
        return "Published" if card.definition.name in pathway_names() else "This site's own"
    return "Recalibrated here" if card.is_recalibrated_here else PROVENANCES[card.provenance]


def _moment(iso_time: str) -> Markup:
    """In UTC, until the page's script puts it in the reader's own zone."""
    shown = datetime.fromisoformat(iso_time).strftime("%d %b %Y, %H:%M UTC")
    return Markup('<time datetime="{}">{}</time>').format(iso_time, shown)


TEMPLATES = Environment(
    loader=PackageLoader("service.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals.update(UNMEASURED=UNMEASURED, VERDICTS=VERDICTS, LIPIDS=LIPIDS, offered=offered)
TEMPLATES.filters.update(
    percent=wording.percent,
    risk=wording.risk_in_words,
    advised_risk=wording.advised_risk_in_words,
    goal=wording.goal_in_words,
    points_from=wording.points_between,
    label=wording.label_in_words,
    in_hundred=wording.in_hundred,
    sentence=wording.capitalised,
    band=wording.band_in_words,
    moment=_moment,
    origin=_origin,
    thousands="{:,}".format,
)
