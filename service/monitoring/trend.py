"""Volume, mean risk, drift and calibration in each step of a period."""

from collections.abc import Callable
from itertools import pairwise

from service.monitoring.history import History, Posted, between, first_of_each_patient
from service.monitoring.outcomes import observed_to_expected, outcome_of
from service.monitoring.period import Period, divide, moment
from service.monitoring.replay import shown_mean
from service.monitoring.result import InputDrift, Step


def measure_trend(
    history: History,
    due: Posted,
    horizon: float | None,
    period: Period,
    drift_of: Callable[[History], tuple[InputDrift, ...]],
) -> tuple[str | None, list[Step]]:
    """The name of the step, and the steps from the first prediction to the period's end."""
    if not len(history):
        return None, []
    last = max(history["time"][-1], min(period.end - 1, period.now))
    name, edges = divide(history["time"][0], last)
    steps = []
    for start, end in pairwise(edges.tolist()):
        rows, judged = between(history, start, end), first_of_each_patient(between(due, start, end))
        inputs, outcome = drift_of(rows), outcome_of(judged, horizon)
        steps.append(
            Step(
                start=moment(start),
                end=moment(end),
                predictions=len(rows),
                mean_risk=shown_mean(rows["risk"]),
                drift=max((each.index for each in inputs if each.index is not None), default=None),
                shifts=[each for each in inputs if each.has_shifted],
                known=outcome.known.sum(),
                observed_to_expected=observed_to_expected(outcome, judged["risk"]),
            )
        )
    return name, steps
