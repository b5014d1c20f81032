"""Support vector machines with a kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils import gen_batches, resample

from pipelines.columns import Matrix
from pipelines.models.base import LogOddsClassifier
from pipelines.preparation.weights import effective_weights
from schemas.arrays import Floats, Ints

MAX_ROWS = 5_000  # training time grows with the square of the rows
MAX_ITERATIONS = 200_000  # unscaled inputs can keep the solver going for hours


@dataclass(eq=False, repr=False)
class KernelSvm(LogOddsClassifier):
    """The margin stands for the log-odds; calibration afterwards is then Platt's scaling.

    Outcomes are weighted equally, since with a rare one the best unweighted margin is a constant.
    """

    kernel: str = "rbf"
    C: float = 1.0
    degree: int = 3
    random_state: int = 0

    def fit(self, X: Matrix, y: Ints, sample_weight: Floats | None = None) -> Self:
        rows, weight, seed = np.asarray(X), effective_weights(y, sample_weight), self.random_state
        if len(rows) > MAX_ROWS:
            kept = resample(
                np.arange(len(y)), replace=False, n_samples=MAX_ROWS, stratify=y, random_state=seed
            )
            rows, y, weight = rows[kept], y[kept], weight[kept]
        gamma = 1 / (rows.shape[1] * rows.var() or 1)
        self.shape_ = {"gamma": gamma, "degree": self.degree, "coef0": 1.0}
        self.machine_ = SVC(
            kernel=self.kernel,
            C=self.C,
            class_weight=dict(enumerate(weight.sum() / (2 * np.bincount(y, weight)))),
            max_iter=MAX_ITERATIONS,
            **self.shape_,
        ).fit(rows, y, weight)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        # As matrix products, which is several times faster than libsvm's own loop.
        vectors, weights = self.machine_.support_vectors_, self.machine_.dual_coef_[0]
        margins = [
            pairwise_kernels(X[batch], vectors, self.kernel, filter_params=True, **self.shape_)
            @ weights
            for batch in gen_batches(len(X), 500)
        ]
        return np.asarray(np.concatenate(margins) + self.machine_.intercept_)
