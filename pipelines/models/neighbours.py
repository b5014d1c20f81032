"""k-nearest neighbours."""

from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from pipelines.columns import Matrix, bounded_log_odds
from pipelines.models.base import LogOddsClassifier
from pipelines.preparation.weights import effective_weights
from schemas.arrays import Floats, Ints

DISTANCES_AT_ONCE = 500_000


class NearestNeighbours(LogOddsClassifier):
    """The outcome's rate among the nearest patients, and all who tie with the last of them.

    Clinical values tie often. scikit-learn settles a tie by the order of its search, which a stored
    model cannot repeat.
    """

    def __init__(self, n_neighbors: int = 25) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Matrix, y: Ints, sample_weight: Floats | None = None) -> Self:
        rows = np.asarray(X)
        # |x - r|² less |x|², which is the same for every r, is x @ directions_ + norms_.
        self.directions_, self.norms_ = -2 * rows.T, np.sum(rows**2, axis=1)
        self.weights_ = effective_weights(y, sample_weight)
        self.events_ = self.weights_ * y
        self.count_ = min(self.n_neighbors, len(rows))
        self.tolerance_ = 1e-11 * (1 + self.norms_.mean())
        return self

    def decision_function(self, X: Matrix) -> Floats:
        rates = np.empty(len(X))
        for batch in gen_batches(len(X), max(1, DISTANCES_AT_ONCE // len(self.norms_))):
            distances = X[batch] @ self.directions_ + self.norms_
            last = np.partition(distances, self.count_ - 1)[:, [self.count_ - 1]]
            near = distances <= last + self.tolerance_
            rates[batch] = near @ self.events_ / (near @ self.weights_)
        return bounded_log_odds(rates)
