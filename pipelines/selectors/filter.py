"""The base of selectors that judge each field alone."""

from abc import abstractmethod

import numpy as np

from pipelines.selectors.base import RankingSelector
from schemas.arrays import Floats, Ints


class FilterSelector(RankingSelector):
    """Scores each field on the patients in whom it was measured."""

    @abstractmethod
    def _score_field(self, values: Floats, y: Ints, nominal: bool) -> float:
        """The score of one field that has no NaN, varies, and has seen both outcomes."""

    def _score_fields(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Floats:
        scores = np.zeros(len(levels))
        for field, column in enumerate(values.T):
            measured = ~np.isnan(column)
            if np.ptp(y[measured]):
                scores[field] = self._score_field(column[measured], y[measured], levels[field] > 2)
        return scores


def count_table(categories: Floats | Ints, y: Ints) -> Floats:
    """Patients by category (rows) and outcome (columns), without the empty categories."""
    codes = np.unique(categories, return_inverse=True)[1]
    counts = np.bincount(2 * codes + y, minlength=2 * (codes.max() + 1))
    return counts.reshape(-1, 2).astype(np.float64)


def pearson(table: Floats) -> float:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(np.sum((table - expected) ** 2 / expected))
