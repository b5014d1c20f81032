"""What an input looked like in training, and how far later patients have moved from it."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from schemas.arrays import Floats, Ints
from schemas.card import InputProfile
from schemas.fields import ClinicalField
from scoring.statistics.curves import merge_small_bins

BINS = 10


class Shift(NamedTuple):
    """The population stability index, and how often sampling alone would give one as large."""

    psi: float
    p_value: float


def profile_input(
    values: Floats, field: ClinicalField, clip_range: tuple[float, float] | None
) -> InputProfile:
    """An input's shares by bin. `values` are as a model sees them, NaN where not measured."""
    known = values[~np.isnan(values)]
    edges = (
        np.arange(0.5, len(field.labels) - 1, dtype=np.float64)
        if field.labels
        else _round_deciles(known)
    )
    shares = bin_counts(known, edges) / max(len(known), 1)
    return InputProfile(
        clip_range=clip_range,
        missing_share=1 - len(known) / len(values),
        edges=edges.tolist(),
        shares=shares.round(6).tolist(),
    )


def bin_counts(values: Floats, edges: Floats) -> Ints:
    """How many of the measured values lie in each bin that `edges` part."""
    known = values[~np.isnan(values)]
    return np.bincount(np.searchsorted(edges, known), minlength=len(edges) + 1)


def measure_shift(profile: InputProfile, training_rows: int, values: Floats) -> Shift | None:
    """How far `values` are from the profile, or None if either has no measured value."""
    before = np.array(profile.shares) * training_rows * (1 - profile.missing_share)
    after = bin_counts(values, np.array(profile.edges))
    if not (before.any() and after.any()):
        return None
    # Half a patient in each bin keeps an empty one from making the index infinite.
    old, new = ((counts + 0.5) / (counts + 0.5).sum() for counts in (before, after))
    index = float(np.sum((new - old) * np.log(new / old)))
    statistic = index / (1 / before.sum() + 1 / after.sum())
    return Shift(index, float(chdtrc(max(len(profile.edges), 1), statistic)))


def _round_deciles(known: Floats) -> Floats:
    """Deciles moved to round numbers, so that none is a patient's own unusual value."""
    if not known.size or not np.ptp(known):
        return np.empty(0)
    deciles = np.quantile(known, np.arange(1, BINS) / BINS, method="lower")
    digits = 1 - math.floor(math.log10(np.ptp(deciles) or np.ptp(known)))
    # The cut below the lowest decile sets apart a tail under a value that most patients share.
    cuts = np.append(deciles, deciles[0] - 10.0**-digits if not np.ptp(deciles) else [])
    return merge_small_bins(np.unique([round(cut, digits) for cut in cuts.tolist()]), known)
