"""How well probabilities match outcomes, with bootstrap intervals over whole patients.

Every figure is a function of a `_Tally`: counts by risk, and four sums. A bootstrap sample's tally
is a weighted sum of its patients' tallies, so all the samples come from one matrix product. A row
keeps its weight in every sample.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from schemas.arrays import Floats, Ints, Mask
from schemas.figures import Estimate, Performance
from scoring.statistics.calibration import fit_logistic_calibrations, outcomes_overlap
from scoring.statistics.counts import count_by_risk, weights_for

DRAWS = 1000
# Beyond these, patients are dealt at random into blocks that are drawn whole, and neighbouring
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
        """The paired difference from a figure that was drawn with the same patients and seed."""
        return Resampled(self.value - other.value, self.draws - other.draws)

    def estimate(self, limits: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
        """The figure with the middle 95% of its draws, kept within `limits`."""
        low, high = np.nanquantile(self.draws, [0.025, 0.975]).clip(*limits)
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value))


def log_losses(y: ArrayLike, p: ArrayLike) -> Floats:
    """Each row's log loss, before any weight."""
    inside = np.clip(np.asarray(p, dtype=np.float64), EDGE, 1 - EDGE)
    return -np.log(np.where(y, inside, 1 - inside))


def log_loss(y: ArrayLike, p: ArrayLike, weight: ArrayLike | None = None) -> float:
    return float(np.average(log_losses(y, p), weights=weights_for(y, weight)))


def log_odds_of(p: ArrayLike) -> Floats:
    """Finite log-odds, even for a probability of exactly 0 or 1."""
    return np.asarray(logit(np.clip(np.asarray(p, dtype=np.float64), EDGE, 1 - EDGE)))


def auroc(y: ArrayLike, p: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The area under the ROC curve, or 0.5 when only one outcome occurs."""
    _, events, others = count_by_risk(y, p, weight)
    return float(_auroc(events[None], others[None])[0]) if events.any() and others.any() else 0.5


def point_metrics(
    y: ArrayLike, p: ArrayLike, predicted: ArrayLike | None, weight: ArrayLike | None = None
) -> dict[str, float]:
    """Each metric that these rows define. `predicted` says who reached the threshold, if any."""
    risks, events, others = count_by_risk(y, p, weight)
    sums = _summands(y, p, predicted, weight).sum(axis=1)
    figures = _figures(_Tally(events[None], others[None], sums[None], log_odds_of(risks)))
    if not outcomes_overlap(events, others):
        del figures["calibration_slope"]
    return {name: float(value[0]) for name, value in figures.items() if np.isfinite(value[0])}


def resample_metrics(
    y: Ints,
    p: Floats,
    predicted: Mask | None,
    patient: Ints,
    seed: int,
    weight: Floats | None = None,
) -> dict[str, Resampled]:
    """`point_metrics`, each with its values in bootstrap samples of whole patients."""
    block, times = draw_blocks(patient, seed)
    blocks = _tally_blocks(y, p, predicted, block, weights_for(y, weight))
    drawn = _figures(
        _Tally(times @ blocks.events, times @ blocks.others, times @ blocks.sums, blocks.log_odds)
    )
    # Each sample's figure is moved by what binning did to the patients' own.
    return {
        name: Resampled(value, drawn[name][1:] + (value - drawn[name][0]))
        for name, value in point_metrics(y, p, predicted, weight).items()
    }


def draw_blocks(patient: Ints, seed: int) -> tuple[Ints, Floats]:
    """Each row's block, and how many times each block is drawn in each bootstrap sample.

    The first sample, before the `DRAWS` random ones, is the patients as they are.
    """
    rng = np.random.default_rng(seed)
    names, number = np.unique(patient, return_inverse=True)
    n_blocks = min(len(names), MAX_BLOCKS)
    block = (rng.permutation(len(names)) % n_blocks)[number]
    picks = rng.integers(n_blocks, size=(DRAWS, n_blocks)) + n_blocks * np.arange(DRAWS)[:, None]
    times = np.ones((DRAWS + 1, n_blocks))
    times[1:] = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
    return block, times


def estimates(resampled: dict[str, Resampled]) -> dict[str, Estimate]:
    """Each resampled metric with its 95% interval."""
    return {name: figure.estimate(_LIMITS.get(name, (0, 1))) for name, figure in resampled.items()}


def measure(
    y: Ints,
    p: Floats,
    predicted: Mask | None,
    patient: Ints,
    seed: int,
    weight: Floats | None = None,
) -> Performance:
    """Every metric with its 95% interval. Rows with the same `patient` are drawn together."""
    return performance_of(y, p, resample_metrics(y, p, predicted, patient, seed, weight), weight)


def performance_of(
    y: Ints,
    p: Floats,
    resampled: dict[str, Resampled],
    weight: Floats | None = None,
    share: Floats | None = None,
) -> Performance:
    """As `measure`, from metrics already resampled. The mean risk is that of every patient."""
    share = weights_for(y, share)
    return Performance(
        rows=len(y),
        events=round(float(share @ y)),
        mean_risk=np.average(p, weights=share),
        observed_rate=np.average(y, weights=weight),
        metrics=estimates(resampled),
    )


def _summands(
    y: ArrayLike, p: ArrayLike, predicted: ArrayLike | None, weight: ArrayLike | None
) -> Floats:
    event = np.asarray(y, dtype=bool)
    flagged = np.nan if predicted is None else np.asarray(predicted, dtype=np.float64)
    error = np.asarray(p, dtype=np.float64) - event
    summands = np.stack([error**2, log_losses(event, p), flagged * event, flagged * ~event])
    return summands * weights_for(y, weight)


def _tally_blocks(
    y: Ints, p: Floats, predicted: Mask | None, block: Ints, weight: Floats
) -> _Tally:
    _, rank, sizes = np.unique(p, return_inverse=True, return_counts=True)
    if len(sizes) > MAX_BINS:
        quantile = (sizes.cumsum() - sizes) * MAX_BINS // len(p)
        rank = np.unique(quantile, return_inverse=True)[1][rank]
    shape = int(block.max()) + 1, int(rank.max()) + 1
    events, others = (
        np.bincount(block * shape[1] + rank, weight * side, shape[0] * shape[1]).reshape(shape)
        for side in (y == 1, y == 0)
    )
    summands = _summands(y, p, predicted, weight)
    sums = np.array([np.bincount(block, part) for part in summands], float).T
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
    squared_error, loss, true_positives, false_positives = tally.sums.T
    true_negatives = negatives - false_positives
    precisions = events[:, ::-1].cumsum(axis=1) / totals[:, ::-1].cumsum(axis=1).clip(min=1e-12)
    if_both = np.where((positives > 0) & (negatives > 0), 1.0, np.nan)
    centred = tally.log_odds - tally.log_odds.mean()
    return {
        "auroc": _auroc(events, others),
        "average_precision": if_both * (events[:, ::-1] * precisions).sum(axis=1) / positives,
        "brier": squared_error / rows,
        "log_loss": loss / rows,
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
