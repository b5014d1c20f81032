"""The logistic fit of outcomes on predicted log-odds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from schemas.arrays import Floats
from schemas.card import Calibration
from scoring.statistics.counts import count_by_risk, weights_for

# A negative slope would turn a model that found nothing into one that says the opposite.
LEAST_SLOPE = 0.05

# A pull towards slope 1 and intercept 0: too weak to move a fit, but it keeps every fit finite.
_PULL = 1e-6
_SETTLED = 1e-5
_MAX_STEPS = 60


def calibrate(y: ArrayLike, log_odds: ArrayLike, weight: ArrayLike | None = None) -> Calibration:
    """The best-fitting calibration slope and intercept, with a slope of `LEAST_SLOPE` or more."""
    slope, intercept = fit_calibration(y, log_odds, weight)
    if slope < LEAST_SLOPE:
        mean = np.average(np.asarray(log_odds), weights=weights_for(y, weight))
        intercept += (slope - LEAST_SLOPE) * float(mean)
    return Calibration(slope=max(slope, LEAST_SLOPE), intercept=intercept)


def calibrated_risk(calibration: Calibration, log_odds: Floats) -> Floats:
    return np.asarray(expit(calibration.slope * log_odds + calibration.intercept))


def fit_calibration(
    y: ArrayLike, log_odds: ArrayLike, weight: ArrayLike | None = None
) -> tuple[float, float]:
    """The slope and intercept that turn `log_odds` into calibrated ones.

    Where a cut parts the outcomes the best slope is infinite, so the outcomes are first softened
    as in Platt scaling. Constant log-odds keep a slope of 1.
    """
    values, events, others = count_by_risk(y, log_odds, weight)
    totals = events + others
    if not outcomes_overlap(events, others):
        events = events * (events.sum() + 1) / (events.sum() + 2) + others / (others.sum() + 2)
    centre = float(np.average(values, weights=totals))
    slope, level = fit_logistic_calibrations(events[None], totals[None], values - centre)
    return float(slope[0]), float(level[0] - slope[0] * centre)


def fit_logistic_calibrations(
    events: Floats, totals: Floats, log_odds: Floats, *, free_slope: bool = True
) -> tuple[Floats, Floats]:
    """A slope and an intercept for each row of counts, by Newton's method.

    `events` and `totals` have a column for each of `log_odds`.
    """
    design = np.stack([log_odds, np.ones_like(log_odds)])
    products = np.stack([log_odds**2, log_odds, design[1]], axis=1)
    ideal = np.array([1.0, 0.0])
    pull = np.array([_PULL if free_slope else 1e15, _PULL])
    # From a flat line Newton's steps fall short of the answer; from a steep one they overshoot.
    lines = np.tile([0.0 if free_slope else 1.0, 0.0], (len(events), 1))
    longest_step = np.inf if free_slope else 1.0
    unsettled = np.arange(len(events))
    for _ in range(_MAX_STEPS):
        with np.errstate(over="ignore"):  # NumPy's exp is several times faster than `expit`.
            risk = 1 / (1 + np.exp(-lines[unsettled] @ design))
        expected = totals * risk
        gradient = (events - expected) @ design.T - pull * (lines[unsettled] - ideal)
        curvature = ((expected * (1 - risk)) @ products)[:, [[0, 1], [1, 2]]] + np.diag(pull)
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        lines[unsettled] += step.clip(-longest_step, longest_step)
        moving = np.abs(step).max(axis=1) > _SETTLED
        if not moving.any():
            break
        if not moving.all():
            unsettled, events, totals = unsettled[moving], events[moving], totals[moving]
        longest_step *= 0.97  # so that two capped steps cannot undo each other for ever
    return lines[:, 0], lines[:, 1]


def outcomes_overlap(events: Floats, others: Floats) -> bool:
    """Whether no cut on the sorted risks parts the outcomes. Only then is there a best slope."""
    with_outcome, without = np.flatnonzero(events), np.flatnonzero(others)
    if not (with_outcome.size and without.size):
        return False
    return bool(with_outcome[0] < without[-1] and without[0] < with_outcome[-1])
