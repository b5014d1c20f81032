"""Predictive values and likelihood ratios at a threshold or at a band's edge."""

import math

import numpy as np

from schemas.arrays import Floats, Ints, Mask
from schemas.figures import SMALLEST_CELL, CutOff, Estimate
from scoring.statistics.counts import effective_patients
from scoring.statistics.curves import Z_95, wilson_interval


def measure_cut_off(
    cut_off: CutOff, y: Ints, positive: Mask, patient: Ints, weight: Floats
) -> CutOff:
    """`cut_off` with its figures, if enough known outcomes lie on each side. Both must occur.

    Intervals are Wilson's, and Simel's for the ratios, at the effective number of patients. Unlike
    the bootstrap's they keep a width where no patient below the cut-off had the outcome.
    """
    known, event = weight > 0, y == 1
    if min((known & positive).sum(), (known & ~positive).sum()) < SMALLEST_CELL:
        return cut_off

    def count(these: Mask, among: Mask) -> tuple[float, float]:
        size = effective_patients(weight[among], patient[among])
        return float(np.average(these[among], weights=weight[among])) * size, size

    caught, false_alarms = count(positive, event), count(positive, ~event)
    return CutOff(
        band=cut_off.band,
        risk=cut_off.risk,
        share_positive=float(np.average(positive, weights=weight)),
        sensitivity=caught[0] / caught[1],
        specificity=1 - false_alarms[0] / false_alarms[1],
        positive_predictive_value=wilson_interval(*count(event, positive)),
        negative_predictive_value=wilson_interval(*count(~event, ~positive)),
        positive_likelihood_ratio=_ratio(caught, false_alarms),
        negative_likelihood_ratio=_ratio(count(~positive, event), count(~positive, ~event)),
    )


def _ratio(top: tuple[float, float], bottom: tuple[float, float]) -> Estimate | None:
    """The ratio of two shares, each given as a count and a total."""
    (a, m), (b, n) = top, bottom
    if not b:
        return None
    value = (a / m) / (b / n)
    if not a:  # A count of zero has no logarithm, so half a patient is added to each cell.
        a, m, b, n = a + 0.5, m + 1, b + 0.5, n + 1
    reach = math.exp(Z_95 * math.sqrt(max(1 / a - 1 / m + 1 / b - 1 / n, 0)))
    return Estimate(value=value, low=value / reach, high=(a / m) / (b / n) * reach)
