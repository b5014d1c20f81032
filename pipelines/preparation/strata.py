"""A few made-up rows whose columns are each distributed like the table's."""

import numpy as np

from pipelines.preparation.base import measured
from schemas.arrays import Floats, Ints


def strata(values: Floats, levels: Ints, count: int) -> Floats:
    """Cuts each sorted column into `count` equal slices: a number's mean, a category's middle.

    Shuffling each column of the result gives a Latin hypercube sample.

    >>> strata(np.column_stack([np.arange(10.0), np.arange(10) % 2]), np.array([0, 2]), 2)
    array([[2., 0.],
           [7., 1.]])
    """
    columns = []
    for column, n_values in zip(values.T, levels, strict=True):
        known = np.sort(measured(column))
        if n_values:
            columns.append(known[((np.arange(count) + 0.5) * len(known) / count).astype(np.intp)])
        else:
            # A sparse column gets fewer slices, so that no mean is that of a lone patient.
            slices = np.array_split(known, np.clip(len(known) // 5, 1, count))
            means = np.array([part.mean() for part in slices])
            columns.append(means[np.arange(count) * len(means) // count])
    return np.column_stack(columns)
