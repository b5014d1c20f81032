"""Keeps selection from building a model that would refuse its own training patients."""

import numpy as np

from schemas.arrays import Floats, Ints, Mask

MOST_REFUSED = 0.05
# Where no subset keeps under that, a refused share this close to the lowest is as good.
NEARLY_LOWEST = 0.02
# A field counts as much to blame as the worst when it has this share of the worst's gaps.
ALIKE = 0.8


def refused(values: Floats) -> Mask:
    """The rows that a model of these columns would refuse: over a third is not measured."""
    return np.asarray(np.isnan(values).sum(axis=1) > values.shape[1] // 3)


def usually_measured(values: Floats, required: Mask, order: Ints, count: int) -> Ints:
    """The fields in `order`, best first, less those for which too many rows would be refused.

    The first `count` are the model's inputs. One field goes at a time, and the next moves up: of
    those that the refused rows lack most often, the last in order.
    """
    tried: list[tuple[Ints, float]] = []
    while len(kept := order[:count]):
        lacking = refused(values[:, kept])
        if lacking.mean() <= MOST_REFUSED:
            return order
        tried.append((order, float(lacking.mean())))
        gaps = np.isnan(values[:, kept][lacking]).sum(axis=0) * ~required[kept]
        if not gaps.any():
            break
        order = np.delete(order, np.flatnonzero(gaps >= ALIKE * gaps.max())[-1])
    lowest = min(share for _, share in tried)
    return next(fields for fields, share in tried if share <= lowest + NEARLY_LOWEST)
