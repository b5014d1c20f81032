"""Each row's weight and patient, as every `fit` takes them.

`sample_weight` is positive, on any scale. Rows with the same number in `groups` are one patient's,
and always stay in one fold and one bootstrap draw.
"""

from inspect import signature

import numpy as np
import pandas as pd

from pipelines.columns import Estimator, Matrix
from schemas.arrays import Floats, Ints
from schemas.errors import UserError


def effective_weights(y: Ints, sample_weight: Floats | None) -> Floats:
    """The weights, scaled to the information that they carry, so that penalties keep their meaning.

    This is Kish's effective sample size, with each row counted by its squared residual: when the
    outcome is rare, it is the events' weights that matter.

    >>> effective_weights(np.array([0, 1, 0]), np.full(3, 5.0)).round(9)
    array([1., 1., 1.])
    """
    if sample_weight is None:
        return np.ones(len(y))
    weight = np.asarray(sample_weight, dtype=np.float64)
    if weight.shape != y.shape or not (weight > 0).all():
        raise ValueError("Give one weight for each row, and leave out rows whose weight is zero.")
    if not np.ptp(weight):
        return np.ones(len(y))
    squares = (y - np.average(y, weights=weight)) ** 2 + 1e-12
    return np.asarray(weight * (weight @ squares) / (weight**2 @ squares))


def numbered_groups(groups: Ints | None, n_rows: int) -> Ints:
    """Each row's group, numbered from 0. Without `groups`, each row is a patient."""
    if groups is None:
        return np.arange(n_rows)
    return np.asarray(pd.factorize(np.asarray(groups))[0], dtype=np.intp)


def is_weighted(weight: Floats | None) -> bool:
    """Whether any row counts for more or less than 1."""
    return weight is not None and bool(np.any(weight != 1))


def cannot_weigh(part: object) -> UserError:
    """The error for a selector or a model that was given weights and cannot take them."""
    return UserError(
        f"{type(part).__name__} cannot weight patients, which follow-up time needs; "
        "choose another method."
    )


def fit_weighted(
    estimator: Estimator, X: Matrix, y: Ints, weight: Floats | None, groups: Ints | None
) -> Estimator:
    """Fits any library's estimator, with the groups if it takes them, and with uneven weights."""
    accepted = signature(estimator.fit).parameters
    given: dict[str, Floats | Ints | None] = {"groups": groups} if "groups" in accepted else {}
    if is_weighted(weight):
        if "sample_weight" not in accepted:
            raise cannot_weigh(estimator)
        given["sample_weight"] = weight
    return estimator.fit(X, y, **given)
