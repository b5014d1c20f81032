"""The F filter: analysis of variance."""

import numpy as np

from pipelines.selectors.filter import FilterSelector, count_table, pearson
from schemas.arrays import Floats, Ints


class FTest(FilterSelector):
    """The F statistic of each number or flag, as in scikit-learn's `f_classif`.

    A category scores F times its degrees of freedom, less one for each level beyond two.
    """

    def _score_field(self, values: Floats, y: Ints, nominal: bool) -> float:
        if nominal:
            table = count_table(values, y)
            explained, freedom = pearson(table) / len(y), len(table) - 1
        else:
            explained, freedom = float(np.corrcoef(values, y)[0, 1]) ** 2, 1
        unexplained = max(1 - explained, 1e-12)
        return explained / unexplained * (len(y) - freedom - 1) - (freedom - 1)
