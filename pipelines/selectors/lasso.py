"""The lasso."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipelines.columns import design_matrix
from pipelines.selectors.base import RankingSelector, Sample, field_sizes
from schemas.arrays import Floats

# Multiples of the largest C at which every coefficient is still zero.
PATH = np.geomspace(1.5, 100, 10)
PATIENCE = 2


class Lasso(RankingSelector):
    """The fields that L1 logistic regression uses, largest first.

    The penalty is the one along the path with the lowest AIC, which needs no folds.
    """

    def _count(self, limit: int) -> int:
        used = (self.required_ | (self.scores_ > 0))[self.usable_]
        return int(np.clip(used.sum(), 1, limit))

    def _score_fields(self, sample: Sample) -> Floats:
        y, weight = sample.y, sample.weight
        design, owners = design_matrix(sample.values, sample.levels)
        steepest = max(np.abs(sample.residuals @ design).max(), 1e-6)
        criteria, coefficients = [], []
        for multiple in PATH:
            model = LogisticRegression(
                C=multiple / steepest,
                l1_ratio=1,
                solver="liblinear",
                tol=1e-3,
                intercept_scaling=10,  # liblinear penalises the intercept too; this spares it.
                random_state=self.random_state,
            ).fit(design, y, weight)
            margins = (2 * y - 1) * (design @ model.coef_[0] + model.intercept_[0])
            criteria.append(weight @ np.logaddexp(0, -margins) + np.count_nonzero(model.coef_))
            coefficients.append(model.coef_[0])
            if len(criteria) - np.argmin(criteria) > PATIENCE:
                break
        return field_sizes(coefficients[np.argmin(criteria)], owners)
