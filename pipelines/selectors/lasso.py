"""The lasso."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipelines.columns import design_matrix
from pipelines.selectors.base import RankingSelector, field_sizes, highest
from schemas.arrays import Floats, Ints, Mask

# Multiples of the largest C at which every coefficient is still zero.
PATH = np.geomspace(1.5, 100, 10)
PATIENCE = 2


class Lasso(RankingSelector):
    """The fields that L1 logistic regression uses, largest first.

    The penalty is the one along the path with the lowest AIC, which needs no folds.
    """

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        kept = super()._choose(values, y, levels, groups)
        scores = self.scores_[self.usable_]
        return np.asarray((kept & (scores > 0)) | highest(scores, 1))

    def _score_fields(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Floats:
        design, owners = design_matrix(values, levels)
        steepest = max(np.abs((y - y.mean()) @ design).max(), 1e-6)
        criteria, coefficients = [], []
        for multiple in PATH:
            model = LogisticRegression(
                C=multiple / steepest,
                l1_ratio=1,
                solver="liblinear",
                tol=1e-3,
                intercept_scaling=10,  # liblinear penalises the intercept too; this spares it.
                random_state=self.random_state,
            ).fit(design, y)
            margins = (2 * y - 1) * (design @ model.coef_[0] + model.intercept_[0])
            criteria.append(np.logaddexp(0, -margins).sum() + np.count_nonzero(model.coef_))
            coefficients.append(model.coef_[0])
            if len(criteria) - np.argmin(criteria) > PATIENCE:
                break
        return field_sizes(coefficients[np.argmin(criteria)], owners)
