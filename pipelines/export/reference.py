"""The made-up patients against whom a prediction is explained."""

import numpy as np
import pandas as pd

from pipelines.columns import Levels, levels_of
from pipelines.preparation.base import values_of
from pipelines.preparation.strata import strata
from schemas.arrays import Floats

MAX_ROWS = 16
CROWD = 5  # values that this many patients share are nobody's own
SHUFFLES = 50


def reference_rows(X: pd.DataFrame, levels: Levels, seed: int) -> tuple[Floats, Floats]:
    """Rows whose every column is spread like the table's, and weights that add up to 1.

    Cluster centres would be narrower than the patients and lose all but the commonest categories,
    which moves the baseline. This is a Latin hypercube instead: columns are shuffled apart, and
    again whenever a row happens to equal a patient's.
    """
    values, rng = values_of(X), np.random.default_rng(seed)
    slices = strata(values, levels_of(X, levels), MAX_ROWS)
    kept = slices[:0]
    for _ in range(SHUFFLES):
        rows = rng.permuted(slices, axis=0)
        owners = np.array([np.all(values == row, axis=1).sum() for row in rows])
        kept = max(kept, rows[(owners == 0) | (owners >= CROWD)], key=len)
        if len(kept) == MAX_ROWS:
            break
    rows, counts = np.unique(kept, axis=0, return_counts=True)
    return rows, counts / counts.sum()
