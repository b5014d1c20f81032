"""Lays out monitoring's plots. Positions are percentages, so a plot fits any width."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from schemas.figures import Estimate
from service.monitoring.inputs import DRIFTED
from service.monitoring.outcomes import is_far_from_one
from service.monitoring.result import EarlyCheck, Monitoring, TrendPoint
from service.monitoring.tables import shifts_in_words, step_label


class Point(NamedTuple):
    """`x` is in percent. `y`, and its interval, are in the plot's own unit."""

    x: float
    y: float
    label: str
    interval: tuple[float, float] | None = None
    is_concern: bool = False


class Plot(NamedTuple):
    title: str
    note: str
    points: Sequence[Point]
    # Labels along the bottom, and champion changes, each with its position.
    ticks: Sequence[tuple[float, str]]
    marks: Sequence[tuple[float, str]] = ()
    number_format: str = "{:g}"
    # A dashed line through these positions and values.
    guide: Sequence[tuple[float, float]] = ()
    # Points are drawn as bars of this width, if it is not 0.
    bar_width: float = 0

    @property
    def top(self) -> float:
        """A round number that no value exceeds."""
        values = [max(point.interval or (point.y,)) for point in self.points]
        highest = max(*values, *(y for _, y in self.guide), 10 * bool(self.bar_width), 0.002)
        scale = 10.0 ** math.floor(math.log10(highest))
        return next(step * scale for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * scale >= highest)


def plots_of(result: Monitoring) -> list[Plot]:
    """Volume, mean risk, drift and calibration over time, and the early check if there is one."""
    if not (steps := result.trend):
        return []
    first, width = steps[0].start, 100 / len(steps)

    def x(time: datetime) -> float:
        return 100 * ((time - first) / (steps[-1].end - first))

    def points(point: Callable[[float, TrendPoint], Point | None]) -> list[Point]:
        return _labelled(
            (step_label(step.start, result.step), point(x(step.start) + width / 2, step))
            for step in steps
        )

    ticks = [
        (0.0, step_label(first, result.step)),
        (100.0, step_label(steps[-1].start, result.step)),
    ]
    changes = [change for change in result.champion_changes if first <= change.time]
    marks = [(x(change.time), f"v{change.version}") for change in changes]
    charts = [
        Plot("Predictions", f"In each {result.step}.", points(_volume), ticks, marks)._replace(
            number_format="{:,.0f}", bar_width=min(0.8 * width, 12)
        ),
        Plot("Mean risk", "As answered at the time.", points(_risk), ticks, marks)._replace(
            number_format="{:.1%}"
        ),
        Plot(
            "Drift",
            "The largest stability index of any input. Orange is beyond chance.",
            points(_drift),
            ticks,
            marks,
            guide=[(0, DRIFTED), (100, DRIFTED)],
        ),
        Plot(
            "Calibration",
            "Observed events over those expected. Above 1, risk was understated.",
            points(_calibration),
            ticks,
            marks,
            guide=[(0, 1), (100, 1)],
        ),
    ]
    if (early := result.outcomes.early) and early.curve:
        charts[3:] = [_early(early), *filter(lambda chart: chart.points, charts[3:])]
    return charts


def _labelled(points: Iterable[tuple[str, Point | None]]) -> list[Point]:
    return [point._replace(label=f"{when}: {point.label}") for when, point in points if point]


def _volume(x: float, step: TrendPoint) -> Point:
    return Point(x, step.predictions, f"{step.predictions:,}")


def _risk(x: float, step: TrendPoint) -> Point | None:
    return None if step.mean_risk is None else Point(x, step.mean_risk, f"{step.mean_risk:.1%}")


def _drift(x: float, step: TrendPoint) -> Point | None:
    label = shifts_in_words(step.shifts) or "no clear shift"
    return None if step.drift is None else Point(x, step.drift, label, None, bool(step.shifts))


def _calibration(x: float, step: TrendPoint) -> Point | None:
    if (ratio := step.observed_to_expected) is None:
        return None
    return _estimated(x, ratio, str(ratio))._replace(is_concern=is_far_from_one(ratio))


def _early(check: EarlyCheck) -> Plot:
    curve = {96 * point.years / check.years: point for point in check.curve}
    return Plot(
        "Early calibration",
        "Patients with the event since their prediction. The dashed line is what was expected.",
        [
            _estimated(x, point.observed, f"{point.observed.value:.1%}")
            for x, point in curve.items()
        ],
        [(0, "Prediction"), (100, f"{check.years:.1f} years")],
        number_format="{:.1%}",
        guide=[(0, 0), *((x, point.expected) for x, point in curve.items())],
    )


def _estimated(x: float, estimate: Estimate, label: str) -> Point:
    return Point(x, estimate.value, label, (estimate.low, estimate.high))
