"""The F filter: analysis of variance."""

import numpy as np

from pipelines.selectors.filter import FilterSelector, count_table, pearson
from schemas.arrays import Floats, Ints


class FTest(FilterSelector):
    """The F statistic of each number or flag, as in scikit-learn's `f_classif`.

    A category scores F times its degrees of freedom, less one for each level beyond two.
    """

    def _score_weighted(self, values: Floats, y: Ints, weight: Floats, nominal: bool) -> float:
        if nominal:
            table = count_table(values, y, weight)
            explained, freedom = pearson(table) / weight.sum(), len(table) - 1
        else:
            (spread, shared), (_, outcome_spread) = np.cov(values, y, aweights=weight)
            explained, freedom = shared**2 / (spread * outcome_spread), 1
        unexplained = max(1 - explained, 1e-12)
        return float(explained / unexplained * (weight.sum() - freedom - 1) - (freedom - 1))
