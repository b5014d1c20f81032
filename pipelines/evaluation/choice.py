"""What is decided from held-out predictions: the calibration, the threshold and the winner."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from schemas.arrays import Floats, Ints
from schemas.card import Calibration
from scoring.statistics.metrics import fit_calibration, log_losses

SENSITIVITY = 0.8
STANDARD_ERRORS = 2.0
# A negative slope would turn a model that found nothing into one that says the opposite.
LEAST_SLOPE = 0.05


class Choice(NamedTuple):
    """`winner` is a position among the contenders."""

    winner: int
    calibration: Calibration
    threshold: float


def calibrate(y: Ints, log_odds: Floats) -> Calibration:
    slope, intercept = fit_calibration(y, log_odds)
    if slope < LEAST_SLOPE:
        intercept += (slope - LEAST_SLOPE) * float(log_odds.mean())
    return Calibration(slope=max(slope, LEAST_SLOPE), intercept=intercept)


def risk(calibration: Calibration, log_odds: Floats) -> Floats:
    return np.asarray(expit(calibration.slope * log_odds + calibration.intercept))


def sensitive_threshold(y: Ints, probability: Floats) -> float:
    """The highest threshold of three digits that keeps `SENSITIVITY`."""
    cases = np.sort(probability[y == 1])[::-1]
    exact = min(max(float(cases[math.ceil(SENSITIVITY * len(cases) - 1e-9) - 1]), 1e-6), 0.999)
    digits = 2 - math.floor(math.log10(exact))
    return float(math.floor(exact * 10**digits) / 10**digits)


def choose(y: Ints, groups: Ints, contenders: Sequence[Floats], threshold: float | None) -> Choice:
    """Decide from each contender's held-out log-odds, which are NaN for rows that must not count.

    On a few hundred patients the best of many is mostly luck, so the first contender gives way
    only to one whose log loss is lower by `STANDARD_ERRORS` of the per-patient difference.
    """
    rows = ~np.isnan(contenders[0])
    y, patients = y[rows], np.unique(groups[rows], return_inverse=True)[1]
    calibrations = [calibrate(y, log_odds[rows]) for log_odds in contenders]
    risks = [risk(c, log_odds[rows]) for c, log_odds in zip(calibrations, contenders, strict=True)]
    losses = np.array([np.bincount(patients, log_losses(y, probability)) for probability in risks])
    gains = losses[0] - losses
    mean_gain = gains.mean(axis=1)
    is_clear = mean_gain > STANDARD_ERRORS * gains.std(axis=1, ddof=1) / math.sqrt(gains.shape[1])
    winner = int(np.argmax(np.where(is_clear, mean_gain, 0.0)))
    return Choice(winner, calibrations[winner], threshold or sensitive_threshold(y, risks[winner]))
