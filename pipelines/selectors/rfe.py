"""Recursive feature elimination."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipelines.columns import design_matrix
from pipelines.selectors.base import FieldSelector, Sample, field_sizes, highest
from schemas.arrays import Mask


class RecursiveElimination(FieldSelector):
    """Refits ridge logistic regression, dropping the weakest fields, until the limit is met.

    Each round drops a fifth of the excess, and at least one. With no limit, half are kept.
    """

    def _choose(self, sample: Sample) -> Mask:
        values, y, weight, _, levels, _, required, limit = sample
        design, owners = design_matrix(values, levels)
        kept = np.ones(len(levels), dtype=np.bool_)
        target = limit if self.max_features else max(1, len(levels) // 2, int(required.sum()))
        while (excess := int(kept.sum()) - target) > 0:
            columns = kept[owners]
            coefficients = np.zeros(len(owners))
            model = LogisticRegression(solver="newton-cholesky").fit(design[:, columns], y, weight)
            coefficients[columns] = model.coef_[0]
            sizes = np.where(kept, field_sizes(coefficients, owners), -np.inf)
            sizes[required] = np.inf
            kept = highest(sizes, int(kept.sum()) - max(1, excess // 5))
        return kept
