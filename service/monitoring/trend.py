"""Volume, mean risk, drift and calibration in each step of a period."""

from collections.abc import Callable
from itertools import pairwise

from service.monitoring.history import History
from service.monitoring.outcomes import (
    MOST_JUDGED,
    count_outcomes,
    observed_to_expected,
    outcome_of,
)
from service.monitoring.period import MonitoredPeriod, divide, moment
from service.monitoring.result import InputDrift, TrendPoint

# The records that are examined for drift, which the steps share.
MOST_EXAMINED = 5_000


def measure_trend(
    history: History,
    due: History,
    horizon: float | None,
    period: MonitoredPeriod,
    drift_of: Callable[[History, int], tuple[InputDrift, ...]],
) -> tuple[str | None, list[TrendPoint]]:
    """The name of the step, and the steps from the first prediction to the period's end.

    `drift_of` examines at most so many of some rows.
    """
    if not len(history):
        return None, []
    last = max(history.time_of(-1), min(period.end - 1, period.now))
    name, edges = divide(history.time_of(0), last)
    spans = [(start, end, history.between(start, end)) for start, end in pairwise(edges.tolist())]
    share, steps = MOST_EXAMINED // sum(len(rows) > 0 for _, _, rows in spans), []
    for start, end, rows in spans:
        judged = due.between(start, end).first_of_each_patient()
        inputs, drawn = drift_of(rows, share), judged.sample(MOST_JUDGED)
        steps.append(
            TrendPoint(
                start=moment(start),
                end=moment(end),
                predictions=len(rows),
                mean_risk=rows.mean_risk(),
                drift=max((each.index for each in inputs if each.index is not None), default=None),
                shifts=[each for each in inputs if each.has_shifted],
                known=count_outcomes(judged, horizon)[0],
                observed_to_expected=observed_to_expected(
                    outcome_of(drawn, horizon), drawn["risk"]
                ),
            )
        )
    return name, steps
