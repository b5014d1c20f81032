"""Weighted counts of patients, from which every metric, curve and calibration is worked out.

Throughout this package `weight` is how much each row counts, as `Outcome.labels` gives it. A row
whose outcome is not known has weight 0. With no weights, every row counts once.
"""

import numpy as np
from numpy.typing import ArrayLike

from schemas.arrays import Floats, Ints
from schemas.figures import SMALLEST_CELL


def weights_for(y: ArrayLike, weight: ArrayLike | None) -> Floats:
    return np.ones(np.size(y)) if weight is None else np.asarray(weight, dtype=np.float64)


def count_by_risk(
    y: ArrayLike, p: ArrayLike, weight: ArrayLike | None = None
) -> tuple[Floats, Floats, Floats]:
    """The distinct risks in order, and the weight at each of those with and without the outcome."""
    risks, rank = np.unique(np.asarray(p, dtype=np.float64), return_inverse=True)
    counted, event = weights_for(y, weight), np.asarray(y, dtype=np.float64)
    events, others = (np.bincount(rank, counted * side) for side in (event, 1 - event))
    return risks, events.astype(np.float64), others.astype(np.float64)


def has_enough_of_each(y: Ints, weight: Floats | None = None) -> bool:
    """Whether figures on the known outcomes would describe groups, not a few individuals."""
    known = y[weights_for(y, weight) > 0]
    return bool(SMALLEST_CELL <= known.sum() <= len(known) - SMALLEST_CELL)


def effective_size(weight: Floats) -> float:
    """How many rows of equal weight would give a mean as precise (Kish).

    >>> effective_size(np.array([2.0, 2.0, 0.0]))
    2.0
    """
    return float(weight.sum() ** 2 / (weight**2).sum())


def effective_patients(weight: Floats, patient: Ints) -> float:
    """As `effective_size`, where a patient's rows are one row with all their weight.

    >>> effective_patients(np.array([0.25, 0.25, 0.5, 1]), np.array([7, 7, 7, 9]))
    2.0
    """
    return effective_size(np.bincount(patient, weight).astype(np.float64))
