"""The chi-squared filter."""

import numpy as np

from pipelines.selectors.filter import FilterSelector, count_table, pearson
from schemas.arrays import Floats, Ints


class ChiSquared(FilterSelector):
    """scikit-learn's `chi2` of each min-max scaled number or flag, and Pearson's of a category.

    A category loses one point for each level beyond two, which it would earn by chance.
    """

    def _score_weighted(self, values: Floats, y: Ints, weight: Floats, nominal: bool) -> float:
        if nominal:
            table = count_table(values, y, weight)
            return pearson(table) - (len(table) - 2)
        observed = np.bincount(y, weights=weight * (values - values.min()) / np.ptp(values))
        expected = observed.sum() * np.bincount(y, weight) / weight.sum()
        return float(np.sum((observed - expected) ** 2 / expected))
