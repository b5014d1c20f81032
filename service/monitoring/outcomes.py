"""Posted outcomes as labels, and the figures of the risks that were given for them."""

import numpy as np

from schemas.arrays import Floats
from schemas.evidence import Estimate, Performance
from scoring.statistics.counts import has_enough_of_each
from scoring.statistics.curves import observed_share
from scoring.statistics.metrics import measure
from scoring.statistics.outcome import EVENT, BinaryOutcome, Outcome, TimeToEventOutcome
from service.monitoring.history import History, Posted, between
from service.monitoring.period import YEAR

# Observed and expected events agree well enough while neither is this many times the other.
TOLERANCE = 1.25


def due_by(history: History, horizon: float | None, now: float) -> History:
    """The predictions that are older than the horizon.

    Events are posted early and their absence cannot be, so younger ones would overstate risk.
    """
    return between(history, 0, now - horizon * YEAR) if horizon else history


def years_until(posted: Posted, times: Floats) -> Floats:
    """From each prediction to a time. A date is its midnight, and so may come before."""
    return np.asarray(np.maximum(times - posted["time"], 0) / YEAR)


def outcome_of(due: Posted, horizon: float | None) -> Outcome:
    """An outcome without a date says how things stood at the horizon."""
    if horizon is None:
        return BinaryOutcome((due["status"] == EVENT).astype(np.intp))
    years = np.nan_to_num(years_until(due, due["date"]), nan=horizon)
    return TimeToEventOutcome(years, due["status"].copy(), horizon)


def performance(outcome: Outcome, risks: Floats) -> Performance | None:
    """None until enough patients have each outcome. Thresholds differ, so none is applied."""
    y, weight = outcome.labels()
    if not has_enough_of_each(y, weight):
        return None
    return measure(y, np.ascontiguousarray(risks), None, np.arange(len(y)), 0, weight)


def observed_to_expected(outcome: Outcome, risks: Floats) -> Estimate | None:
    """The observed rate over the mean risk: above 1 where risk is understated."""
    y, weight = outcome.labels()
    if not has_enough_of_each(y, weight):
        return None
    return ratio(observed_share(y, weight), float(risks.mean()))


def ratio(observed: Estimate, expected: float) -> Estimate:
    """The estimate and its interval, each divided by what was expected."""
    expected = max(expected, 1e-9)
    return Estimate(**{end: figure / expected for end, figure in observed})


def is_far_from_one(estimate: Estimate, tolerance: float = TOLERANCE) -> bool:
    """Whether a ratio differs from 1 beyond chance, and by enough to matter."""
    return estimate.excludes(1) and not 1 / tolerance <= estimate.value <= tolerance
