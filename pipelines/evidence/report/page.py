"""Fills the report's template from a stored version."""

import html

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.special import expit

from pipelines.evidence import conclusions, subgroups, verdict
from pipelines.evidence.approaches import APPROACHES
from pipelines.evidence.description import describe_version
from pipelines.evidence.report import plots
from pipelines.evidence.report.effects import read_effects, shared_limits
from schemas.card import Stability
from schemas.evidence import TESTING
from schemas.figures import METRIC_LABELS, SMALLEST_CELL, Performance, compare_gain
from schemas.text.phrases import counted, in_years, listed
from scoring.inference.scorer import Scorer
from scoring.plots import stylesheet
from scoring.storage.files import StoredModel

# Inputs beyond these are in the tables but are not drawn.
MOST_PLOTTED = 30

_TEMPLATES = Environment(
    loader=PackageLoader("pipelines.evidence.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    count="{:,.0f}".format,
    percent="{:.1%}".format,
    risk=lambda share: f"{100 * share:.3g}%",
    decimal="{:z.3f}".format,
    fine="{:z.4f}".format,
    ratio="{:z.2f}".format,
    signed="{:+z.2f}".format,
    number="{:.10g}".format,
    listed=listed,
    counted=counted,
    in_years=in_years,
    compare_gain=compare_gain,
)
_TEMPLATES.globals.update(
    plots=plots,
    plot_styles=stylesheet(),
    heading_of=conclusions.heading_of,
    approach_labels=APPROACHES,
    metric_labels=METRIC_LABELS,
    testing=TESTING,
    most_tested=subgroups.MOST_TESTED,
    most_plotted=MOST_PLOTTED,
    smallest_cell=SMALLEST_CELL,
    enough_to_validate=verdict.ENOUGH_TO_VALIDATE,
)


def render_report(
    stored: StoredModel, version: int | None = None, on_card: Performance | None = None
) -> bytes:
    """The report of a version with this number, or of one that is not registered.

    When the card's evidence is from a validation, `on_card` is what the version itself claims.
    """
    card, evidence, scorer = stored.card, stored.card.evidence, Scorer(stored)
    effects = read_effects(scorer)
    page = _TEMPLATES.get_template("report.html").render(
        card=card,
        definition=card.definition,
        training=card.training,
        evidence=evidence,
        validated=evidence and evidence.validated,
        description=describe_version(scorer, version),
        conclusions=conclusions.conclude(evidence, card.definition, on_card) if evidence else [],
        effects=effects,
        effect_limits=shared_limits(effects),
        stability=scorer.interval_kind == "refits" and card.stability and _refits(card.stability),
    )
    return page.encode()


def in_a_notebook(report: str) -> str:
    """The report in a frame, which keeps its styles and the notebook's apart."""
    return (
        f'<iframe title="Report" sandbox srcdoc="{html.escape(report)}" '
        'style="width: 100%; height: 45em; border: 0"></iframe>'
    )


def _refits(stability: Stability) -> list[list[float]]:
    """A few risks, each with the range in which the refits put it."""
    centre, below, above = map(np.array, (stability.log_odds, stability.below, stability.above))
    shown = np.unique(np.linspace(0, len(centre) - 1, 6).round().astype(int))
    return list(expit(np.column_stack([centre, centre - below, centre + above]))[shown].tolist())
