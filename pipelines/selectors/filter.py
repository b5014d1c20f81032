"""The base of selectors that judge each field alone."""

import numpy as np

from pipelines.preparation.weights import cannot_weigh, is_weighted
from pipelines.selectors.base import RankingSelector, Sample
from schemas.arrays import Floats, Ints


class FilterSelector(RankingSelector):
    """Scores each field on the patients in whom it was measured.

    A subclass writes `_score_weighted`, or `_score_field` if it cannot weight patients.
    """

    def _score_field(self, values: Floats, y: Ints, nominal: bool) -> float:
        """The score of one field that has no NaN, varies, and has seen both outcomes."""
        raise NotImplementedError

    def _score_weighted(self, values: Floats, y: Ints, weight: Floats, nominal: bool) -> float:
        """As `_score_field`, where each patient counts for their `weight`."""
        if is_weighted(weight):
            raise cannot_weigh(self)
        return self._score_field(values, y, nominal)

    def _score_fields(self, sample: Sample) -> Floats:
        scores = np.zeros(len(sample.levels))
        for field, (column, count) in enumerate(zip(sample.values.T, sample.levels, strict=True)):
            measured = ~np.isnan(column)
            y, weight = sample.y[measured], sample.weight[measured]
            if np.ptp(y):
                scores[field] = self._score_weighted(column[measured], y, weight, count > 2)
        return scores


def count_table(categories: Floats | Ints, y: Ints, weight: Floats) -> Floats:
    """Weighted patients by category (rows) and outcome (columns), without empty categories."""
    codes = np.unique(categories, return_inverse=True)[1]
    counts = np.bincount(2 * codes + y, weight, minlength=2 * (codes.max() + 1))
    return counts.reshape(-1, 2).astype(np.float64)


def pearson(table: Floats) -> float:
    """The chi-squared statistic of a table of counts."""
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(np.sum((table - expected) ** 2 / expected))
