"""The curves behind the plots, on fixed grids or in bins, so that no patient is a point."""

import numpy as np
from scipy.special import ndtri

from schemas.arrays import Floats, Ints
from schemas.evidence import SMALLEST_CELL, Curve, Estimate, Histogram, RiskGroup
from scoring.statistics.metrics import count_by_risk

RISK_GROUPS = 10
SMALLEST_RISK_GROUP = 20
_PLACES = 5


def roc_curve(y: Ints, p: Floats) -> Curve:
    """Both outcomes must occur."""
    _, events, others = count_by_risk(y, p)
    false, true = (np.append(0, part[::-1].cumsum()) / part.sum() for part in (others, events))
    grid = np.linspace(0, 1, 51)
    return _curve(np.append(0, grid), np.append(0, np.interp(grid, false, true)))


def decision_curve(y: Ints, p: Floats) -> Curve:
    """The net benefit of acting on every risk at or above each threshold that enough reach."""
    thresholds = np.arange(1, 100) / 100
    true, false = (
        len(risks) - np.searchsorted(np.sort(risks), thresholds) for risks in (p[y == 1], p[y == 0])
    )
    benefit = (true - false * thresholds / (1 - thresholds)) / len(y)
    shown = true + false >= SMALLEST_CELL
    return _curve(thresholds[shown], benefit[shown])


def risk_groups(y: Ints, p: Floats) -> tuple[RiskGroup, ...]:
    """Tenths of the patients by risk, or fewer groups where patients are few."""
    if len(y) < SMALLEST_RISK_GROUP:
        return ()
    count = min(RISK_GROUPS, len(y) // SMALLEST_RISK_GROUP)
    cuts = merge_small_bins(np.quantile(p, np.arange(1, count) / count), p)
    group = np.searchsorted(cuts, p)
    return tuple(
        RiskGroup(rows=rows, predicted=risk / rows, observed=wilson_interval(events, rows))
        for rows, risk, events in zip(
            np.bincount(group), np.bincount(group, p), np.bincount(group, y), strict=True
        )
    )


def risk_histogram(p: Floats) -> Histogram | None:
    if len(p) < SMALLEST_CELL:
        return None
    cuts = merge_small_bins(np.arange(1, 20) / 20, p)
    shares = np.bincount(np.searchsorted(cuts, p)) / len(p)
    return Histogram(edges=(0, *cuts.tolist(), 1), shares=shares.round(_PLACES).tolist())


def merge_small_bins(cuts: Floats, values: Floats) -> Floats:
    """The cuts that leave at least `SMALLEST_CELL` values in each bin of `searchsorted`."""
    kept, passed = [], 0
    for cut, up_to in zip(cuts, np.searchsorted(np.sort(values), cuts, side="right"), strict=True):
        if min(up_to - passed, len(values) - up_to) >= SMALLEST_CELL:
            kept.append(cut)
            passed = up_to
    return np.array(kept, dtype=np.float64)


def wilson_interval(events: float, rows: float) -> Estimate:
    z, share = ndtri(0.975), events / rows
    centre = (events + z**2 / 2) / (rows + z**2)
    reach = z * np.sqrt(events * (1 - share) + z**2 / 4) / (rows + z**2)
    low, high = np.clip([centre - reach, centre + reach], [0, share], [share, 1])
    return Estimate(value=share, low=low, high=high)


def _curve(x: Floats, y: Floats) -> Curve:
    return Curve(x=x.round(_PLACES).tolist(), y=y.round(_PLACES).tolist())
