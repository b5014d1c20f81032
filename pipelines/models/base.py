"""A classifier of two outcomes that is defined by its log-odds."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from pipelines.columns import Matrix, bounded_log_odds
from schemas.arrays import Floats, Ints

QUIET_LIGHTGBM = {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True}


def bounded(log_odds: Floats) -> Floats:
    """The log-odds, clipped to those of the probability floor."""
    return bounded_log_odds(expit(log_odds))


class LogOddsClassifier(ClassifierMixin, BaseEstimator):
    """A member supplies `fit` and `decision_function`."""

    classes_ = np.array([0, 1])

    def decision_function(self, X: Matrix) -> Floats:
        raise NotImplementedError

    def predict_proba(self, X: Matrix) -> Floats:
        risk = expit(self.decision_function(X))
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Matrix) -> Ints:
        return (self.decision_function(X) > 0).astype(np.intp)
