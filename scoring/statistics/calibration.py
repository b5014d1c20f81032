"""The logistic fit of outcomes on predicted log-odds, for many samples at once."""

import numpy as np
from scipy.special import expit

from schemas.arrays import Floats

# A pull towards slope 1 and intercept 0: too weak to move a fit, but it keeps every fit finite.
_PULL = 1e-6
_SETTLED = 1e-5
_MAX_STEPS = 60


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
        risk = expit(lines[unsettled] @ design)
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
