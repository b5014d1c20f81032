"""How well probabilities match outcomes, with bootstrap intervals over groups of rows.

Every figure is a function of a `_Tally`: counts by risk, and four sums. A bootstrap sample's tally
is a weighted sum of its groups' tallies, so all the samples come from one matrix product.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from schemas.arrays import Floats, Ints, Mask
from schemas.evidence import SMALLEST_CELL, Estimate, Performance
from scoring.statistics.calibration import fit_logistic_calibrations, outcomes_overlap

DRAWS = 1000
# Beyond these, groups are dealt at random into blocks that are drawn whole, and neighbouring
# risks share a bin, so that intervals cost the same for any number of patients. The figures
# themselves are always exact.
MAX_BLOCKS = 1000
MAX_BINS = 200
# A probability of exactly 0 or 1 has no log-odds, and is counted as this far inside.
EDGE = 1e-6

_LIMITS = {
    "log_loss": (0, np.inf),
    "calibration_slope": (-np.inf, np.inf),
    "calibration_intercept": (-np.inf, np.inf),
}


class _Tally(NamedTuple):
    """A row for each sample. `events` and `others` have a column for each risk, lowest first."""

    events: Floats
    others: Floats
    # Squared error, log loss, true positives and false positives.
    sums: Floats
    log_odds: Floats


class Resampled(NamedTuple):
    """A figure, and its value in each bootstrap sample: NaN where it is undefined."""

    value: float
    draws: Floats

    def minus(self, other: "Resampled") -> "Resampled":
        """The paired difference from a figure that was drawn with the same groups and seed."""
        return Resampled(self.value - other.value, self.draws - other.draws)

    def estimate(self, limits: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
        low, high = np.nanquantile(self.draws, [0.025, 0.975]).clip(*limits)
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value))


def has_enough_of_each(y: Ints) -> bool:
    """Whether figures on these outcomes would describe groups, not a few individuals."""
    return bool(SMALLEST_CELL <= y.sum() <= len(y) - SMALLEST_CELL)


def log_losses(y: ArrayLike, p: ArrayLike) -> Floats:
    held = np.clip(np.asarray(p, dtype=np.float64), EDGE, 1 - EDGE)
    return -np.log(np.where(y, held, 1 - held))


def log_odds_of(p: ArrayLike) -> Floats:
    return np.asarray(logit(np.clip(np.asarray(p, dtype=np.float64), EDGE, 1 - EDGE)))


def auroc(y: ArrayLike, p: ArrayLike) -> float:
    """0.5 when only one outcome occurs, since nothing is then ranked well or badly."""
    _, events, others = count_by_risk(y, p)
    return float(_auroc(events[None], others[None])[0]) if events.any() and others.any() else 0.5


def count_by_risk(y: ArrayLike, p: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The distinct risks in order, and the patients at each with and without the outcome."""
    risks, rank = np.unique(np.asarray(p, dtype=np.float64), return_inverse=True)
    events = np.bincount(rank, np.asarray(y, dtype=np.float64)).astype(np.float64)
    return risks, events, np.bincount(rank) - events


def fit_calibration(y: ArrayLike, log_odds: ArrayLike) -> tuple[float, float]:
    """The slope and intercept that turn `log_odds` into calibrated ones.

    Where a cut parts the outcomes the best slope is infinite, so the outcomes are first softened
    as in Platt scaling. Constant log-odds keep a slope of 1.
    """
    values, events, others = count_by_risk(y, log_odds)
    totals = events + others
    if not outcomes_overlap(events, others):
        events = events * (events.sum() + 1) / (events.sum() + 2) + others / (others.sum() + 2)
    centre = float(np.average(values, weights=totals))
    slope, level = fit_logistic_calibrations(events[None], totals[None], values - centre)
    return float(slope[0]), float(level[0] - slope[0] * centre)


def point_metrics(y: ArrayLike, p: ArrayLike, predicted: ArrayLike | None) -> dict[str, float]:
    """`predicted` says who reached the threshold, if any. Undefined figures are left out."""
    risks, events, others = count_by_risk(y, p)
    sums = _summands(y, p, predicted).sum(axis=1)
    figures = _figures(_Tally(events[None], others[None], sums[None], log_odds_of(risks)))
    if not outcomes_overlap(events, others):
        del figures["calibration_slope"]
    return {name: float(value[0]) for name, value in figures.items() if np.isfinite(value[0])}


def resample_metrics(
    y: Ints, p: Floats, predicted: Mask | None, groups: Ints, seed: int
) -> dict[str, Resampled]:
    """`point_metrics`, each with its values in bootstrap samples of whole groups."""
    rng = np.random.default_rng(seed)
    names, group = np.unique(groups, return_inverse=True)
    n_blocks = min(len(names), MAX_BLOCKS)
    block = (rng.permutation(len(names)) % n_blocks)[group]
    picks = rng.integers(n_blocks, size=(DRAWS, n_blocks)) + n_blocks * np.arange(DRAWS)[:, None]
    # The first row of weights is the patients as they are.
    weights = np.ones((DRAWS + 1, n_blocks))
    weights[1:] = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)

    blocks = _tally_blocks(y, p, predicted, block)
    drawn = _figures(
        _Tally(
            weights @ blocks.events, weights @ blocks.others, weights @ blocks.sums, blocks.log_odds
        )
    )
    # Each sample's figure is moved by what binning did to the patients' own.
    return {
        name: Resampled(value, drawn[name][1:] + (value - drawn[name][0]))
        for name, value in point_metrics(y, p, predicted).items()
    }


def estimates(resampled: dict[str, Resampled]) -> dict[str, Estimate]:
    return {name: figure.estimate(_LIMITS.get(name, (0, 1))) for name, figure in resampled.items()}


def measure(y: Ints, p: Floats, predicted: Mask | None, groups: Ints, seed: int) -> Performance:
    return performance_of(y, p, resample_metrics(y, p, predicted, groups, seed))


def performance_of(y: Ints, p: Floats, resampled: dict[str, Resampled]) -> Performance:
    metrics = estimates(resampled)
    return Performance(rows=len(y), events=y.sum(), mean_risk=p.mean(), metrics=metrics)


def _summands(y: ArrayLike, p: ArrayLike, predicted: ArrayLike | None) -> Floats:
    event = np.asarray(y, dtype=bool)
    flagged = np.nan if predicted is None else np.asarray(predicted, dtype=np.float64)
    error = np.asarray(p, dtype=np.float64) - event
    return np.stack([error**2, log_losses(event, p), flagged * event, flagged * ~event])


def _tally_blocks(y: Ints, p: Floats, predicted: Mask | None, block: Ints) -> _Tally:
    _, rank, sizes = np.unique(p, return_inverse=True, return_counts=True)
    if len(sizes) > MAX_BINS:
        quantile = (sizes.cumsum() - sizes) * MAX_BINS // len(p)
        rank = np.unique(quantile, return_inverse=True)[1][rank]
    shape = int(block.max()) + 1, int(rank.max()) + 1
    events, others = (
        np.bincount(block * shape[1] + rank, counted, shape[0] * shape[1]).reshape(shape)
        for counted in (y == 1, y == 0)
    )
    sums = np.array([np.bincount(block, part) for part in _summands(y, p, predicted)], float).T
    log_odds = np.bincount(rank, log_odds_of(p)) / np.bincount(rank)
    return _Tally(events.astype(np.float64), others.astype(np.float64), sums, log_odds)


def _auroc(events: Floats, others: Floats) -> Floats:
    outranked = others.cumsum(axis=1) - others / 2
    return np.asarray((events * outranked).sum(axis=1) / events.sum(axis=1) / others.sum(axis=1))


@np.errstate(invalid="ignore", divide="ignore")
def _figures(tally: _Tally) -> dict[str, Floats]:
    events, others, totals = tally.events, tally.others, tally.events + tally.others
    positives, negatives = events.sum(axis=1), others.sum(axis=1)
    rows = positives + negatives
    squared_error, log_loss, true_positives, false_positives = tally.sums.T
    true_negatives = negatives - false_positives
    precisions = events[:, ::-1].cumsum(axis=1) / np.maximum(totals[:, ::-1].cumsum(axis=1), 1)
    if_both = np.where((positives > 0) & (negatives > 0), 1.0, np.nan)
    centred = tally.log_odds - tally.log_odds.mean()
    return {
        "auroc": _auroc(events, others),
        "average_precision": if_both * (events[:, ::-1] * precisions).sum(axis=1) / positives,
        "brier": squared_error / rows,
        "log_loss": log_loss / rows,
        "calibration_slope": if_both * fit_logistic_calibrations(events, totals, centred)[0],
        "calibration_intercept": (
            if_both * fit_logistic_calibrations(events, totals, tally.log_odds, free_slope=False)[1]
        ),
        "accuracy": (true_positives + true_negatives) / rows,
        "sensitivity": true_positives / positives,
        "specificity": true_negatives / negatives,
        "precision": true_positives / (true_positives + false_positives),
        "f1": 2 * true_positives / (true_positives + false_positives + positives),
    }
