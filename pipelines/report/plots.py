"""The report's plots. A user's own labels go in the captions, never through Matplotlib."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pipelines.evidence.comparisons import EVERYONE
from pipelines.report.drawing import GUIDE, MODEL, OUTCOME, RIVALS, new_axes, to_svg
from pipelines.report.effects import Effect
from schemas.evidence import Curve, Evidence, InputCount, RiskGroup


def roc(curve: Curve, evidence: Evidence) -> Markup:
    axes = new_axes("1 - specificity", "Sensitivity")
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle=":", linewidth=1)
    axes.plot(curve.x, curve.y, color=MODEL, linewidth=2, label="This model", zorder=3)
    rivals = [rival for rival in evidence.comparisons if rival.patients == EVERYONE]
    for rival, colour in zip(rivals, RIVALS, strict=False):
        axes.plot(rival.score_roc.x, rival.score_roc.y, color=colour, lw=1, label=rival.title)
    at = 1 - evidence.metrics["specificity"].value, evidence.metrics["sensitivity"].value
    axes.plot(*at, "o", color="black", markersize=5, label="At the threshold", zorder=4)
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
    axes.legend(loc="lower right")
    return to_svg(axes, "ROC curve")


def calibration(groups: Sequence[RiskGroup]) -> Markup:
    axes = new_axes("Predicted risk", "Observed rate")
    predicted, observed, low, high = np.array(
        [(g.predicted, g.observed.value, g.observed.low, g.observed.high) for g in groups]
    ).T
    top = min(1.02, 1.1 * max(predicted.max(), high.max()))
    axes.plot([0, 1], [0, 1], color=GUIDE, linestyle=":", linewidth=1, label="Perfect")
    axes.vlines(predicted, low, high, color=MODEL, linewidth=1)
    axes.plot(predicted, observed, "o-", color=MODEL, lw=1, markersize=5, label="This model")
    axes.set(xlim=(0, top), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.legend(loc="lower right" if observed.mean() > predicted.mean() else "upper left")
    return to_svg(axes, "Calibration plot")


def decision(evidence: Evidence, threshold: float) -> Markup:
    axes = new_axes("Threshold", "Net benefit")
    at, benefit = np.array(evidence.decision.x), np.array(evidence.decision.y)
    rate = evidence.events / evidence.rows
    scale = max(rate, 0.01)
    axes.plot(at, benefit, color=MODEL, linewidth=2, label="Act on this model", zorder=3)
    axes.plot(at, rate - (1 - rate) * at / (1 - at), color=OUTCOME, lw=1, label="Act on everyone")
    axes.axhline(0, color="black", linewidth=1, label="Act on no one")
    axes.axvline(threshold, color=GUIDE, linestyle="--", linewidth=1, label="Threshold")
    useful = at[benefit > 0.02 * scale].max(initial=0.1)
    axes.set(xlim=(0, min(1, max(useful, threshold) + 0.1)), ylim=(-0.15 * scale, 1.1 * scale))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right" if rate < 0.55 else (0.03, 0.16))
    return to_svg(axes, "Decision curve")


def risk_by_outcome(evidence: Evidence, threshold: float) -> Markup:
    axes = new_axes("Predicted risk", "Density")
    for histogram, colour, label in (
        (evidence.risk_without_outcome, MODEL, "Without the outcome"),
        (evidence.risk_with_outcome, OUTCOME, "With the outcome"),
    ):
        if histogram:
            density = histogram.shares / np.diff(histogram.edges)
            fill = {"fill": True, "facecolor": f"{colour}40", "edgecolor": colour, "linewidth": 1}
            axes.stairs(density, histogram.edges, label=label, **fill)  # type: ignore[arg-type]
    axes.axvline(threshold, color=GUIDE, linestyle="--", linewidth=1, label="Threshold")
    axes.set(xlim=(0, 1), ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper right" if threshold < 0.5 else "upper left")
    return to_svg(axes, "Predicted risk by outcome")


def by_input_count(points: Sequence[InputCount], figure: str, label: str, kept: int) -> Markup:
    axes = new_axes("Inputs allowed", label, size=(4.6, 2.3))
    values = [getattr(point, figure) for point in points]
    axes.plot([point.inputs for point in points], values, "o-", color=MODEL, markersize=4)
    axes.axvline(kept, color=GUIDE, linestyle="--", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    return to_svg(axes, f"{label} by number of inputs")


def effect_curve(effect: Effect, limits: tuple[float, float]) -> Markup:
    axes = new_axes(size=(3.0, 1.8))
    axes.axhline(0, color=GUIDE, linewidth=1)
    marker = "o" if len(effect.values) < 12 else ""
    axes.plot(effect.values, effect.log_odds, color=MODEL, linewidth=2, marker=marker)
    edges = effect.profile.edges
    axes.vlines(edges, 0, 0.05, color="black", lw=0.8, transform=axes.get_xaxis_transform())
    axes.set_ylim(limits)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=effect.field.whole))
    return to_svg(axes, f"Effect of {effect.field.label}")
