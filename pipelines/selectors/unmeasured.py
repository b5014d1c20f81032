"""Keeps selection from building a model that would refuse its own training patients."""

from collections.abc import Callable

import numpy as np

from schemas.arrays import Floats, Mask

MOST_REFUSED = 0.05
# Where no subset keeps under that, a refused share this close to the lowest is as good.
NEARLY_LOWEST = 0.02
# A field counts as much to blame as the worst when it has this share of the worst's gaps.
ALIKE = 0.8


def refused(values: Floats) -> Mask:
    """The rows that a model of these columns would refuse: over a third is not measured."""
    return np.asarray(np.isnan(values).sum(axis=1) > values.shape[1] // 3)


def usually_measured(
    values: Floats, required: Mask, worth: Floats, subset_of: Callable[[Mask], Mask]
) -> Mask:
    """The fields to choose from, so that the subset chosen refuses few rows.

    `subset_of` gives the subset that is chosen from some fields. One field goes at a time: of
    those that the refused rows lack most often, the one of least `worth`.
    """
    allowed = np.ones(len(required), dtype=np.bool_)
    tried: list[tuple[Mask, float]] = []
    while (kept := subset_of(allowed)).any():
        lacking = refused(values[:, kept])
        if lacking.mean() <= MOST_REFUSED:
            return allowed
        tried.append((allowed.copy(), float(lacking.mean())))
        gaps = np.isnan(values[lacking]).sum(axis=0) * (kept & ~required)
        if not gaps.any():
            break
        allowed[np.argmin(np.where(gaps >= ALIKE * gaps.max(), worth, np.inf))] = False
    lowest = min(share for _, share in tried)
    return next(fields for fields, share in tried if share <= lowest + NEARLY_LOWEST)
