"""LightGBM with the focal loss of Lin et al. (2017), which discounts the easy patients."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit

from pipelines.columns import Matrix
from pipelines.models.base import QUIET_LIGHTGBM, LogOddsClassifier
from pipelines.preparation.weights import effective_weights
from schemas.arrays import Floats, Ints

# The loss is concave for patients who are badly misjudged, where a Newton step would go uphill.
CURVATURE_FLOOR = 1e-6


def focal_loss(margin: Floats, y: Ints, alpha: float, gamma: float) -> Floats:
    """Each patient's loss. `alpha` weights the events, and `gamma` discounts easy patients."""
    signed = (2 * y - 1) * margin
    return np.asarray(-np.where(y, alpha, 1 - alpha) * expit(-signed) ** gamma * log_expit(signed))


def focal_derivatives(margin: Floats, y: Ints, alpha: float, gamma: float) -> tuple[Floats, Floats]:
    """The first and second derivative of `focal_loss` in the margin."""
    sign = 2 * y - 1
    right, wrong, log_right = expit(sign * margin), expit(-sign * margin), log_expit(sign * margin)
    weight = np.where(y, alpha, 1 - alpha) * wrong**gamma
    slope = sign * weight * (gamma * right * log_right - wrong)
    bend = gamma * (wrong - gamma * right) * log_right + (2 * gamma + 1) * wrong
    return slope, weight * right * bend


@dataclass(eq=False, repr=False)
class FocalLightGbm(LogOddsClassifier):
    """Its margin is not a calibrated log-odds: the loss pulls every risk towards one half."""

    alpha: float = 0.5
    gamma: float = 2.0
    n_estimators: int = 100
    learning_rate: float = 0.05
    num_leaves: int = 7
    min_child_samples: int = 20
    reg_lambda: float = 1.0
    monotone_constraints: list[int] | None = None

    def fit(self, X: Matrix, y: Ints, sample_weight: Floats | None = None) -> Self:
        settings, weight = self.get_params(), effective_weights(y, sample_weight)
        shape = settings.pop("alpha"), settings.pop("gamma")

        def objective(margin: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
            slope, curvature = focal_derivatives(margin, y, *shape)
            return weight * slope, weight * np.maximum(curvature, CURVATURE_FLOOR)

        # LightGBM starts a custom loss from 0, and does not keep a start that it is given.
        best = minimize_scalar(
            lambda start: np.sum(weight * focal_loss(start, y, *shape)), bounds=(-10, 10)
        )
        self.start_ = float(best.x)
        rounds = settings.pop("n_estimators")
        self.booster_ = lightgbm.train(
            # Pre-filtering can drop every column of a small table, which a custom loss cannot bear.
            {**settings, **QUIET_LIGHTGBM, "objective": objective, "feature_pre_filter": False},
            lightgbm.Dataset(X, y, init_score=np.full(len(y), self.start_)),
            rounds,
        )
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.booster_.predict(X, raw_score=True, num_threads=1) + self.start_)
