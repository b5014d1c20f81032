"""Fills the report's template from a stored version."""

from dataclasses import replace

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.special import expit

from pipelines.report import plots
from pipelines.report.drawing import plot_style
from pipelines.report.effects import Effect, read_effects
from pipelines.report.findings import ENOUGH_TO_VALIDATE, findings
from schemas.card import Stability
from schemas.evidence import METRIC_LABELS, SMALLEST_CELL
from scoring.inference.scorer import Scorer
from scoring.storage.stored import StoredModel

# Inputs beyond these are in the table but are not drawn.
MOST_PLOTTED = 30

_TEMPLATES = Environment(
    loader=PackageLoader("pipelines.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    count="{:,}".format,
    percent="{:.1%}".format,
    decimal="{:z.3f}".format,
    signed="{:+z.2f}".format,
)


def with_report(stored: StoredModel) -> StoredModel:
    card = stored.card
    effects = read_effects(Scorer(stored))
    with plot_style():
        page = _TEMPLATES.get_template("report.html").render(
            card=card,
            definition=card.definition,
            evidence=card.evidence,
            site=card.evidence.validated,
            findings=findings(card.evidence),
            effects=effects,
            effect_limits=_shared_limits(effects),
            stability=_stability_bands(card.stability),
            plots=plots,
            metric_labels=METRIC_LABELS,
            most_plotted=MOST_PLOTTED,
            smallest_cell=SMALLEST_CELL,
            enough_to_validate=ENOUGH_TO_VALIDATE,
        )
    return replace(stored, report=page.encode())


def _shared_limits(effects: list[Effect]) -> tuple[float, float]:
    """One scale for every input, so that a weak effect looks weak."""
    every = np.concatenate([[-0.1, 0.1], *(effect.log_odds for effect in effects)])
    margin = 0.08 * np.ptp(every)
    return float(every.min() - margin), float(every.max() + margin)


def _stability_bands(stability: Stability) -> list[list[float]]:
    """A few risks, each with the range in which the refits put it."""
    centre, below, above = map(np.array, (stability.log_odds, stability.below, stability.above))
    shown = np.unique(np.linspace(0, len(centre) - 1, 6).round().astype(int))
    return list(expit(np.column_stack([centre, centre - below, centre + above]))[shown].tolist())


def render_report(stored: StoredModel, version: int | None = None) -> bytes:
    return with_report(stored).report or b""
