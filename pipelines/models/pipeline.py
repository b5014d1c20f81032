"""Steps in a row, which all get the same weights and patients."""

from typing import Self

import numpy as np
import sklearn.pipeline

from pipelines.columns import Matrix
from pipelines.preparation.sampling import Oversampler
from pipelines.preparation.weights import effective_weights, fit_weighted, numbered_groups
from schemas.arrays import Floats, Ints


class Pipeline(sklearn.pipeline.Pipeline):
    """A scikit-learn pipeline whose samplers add rows in `fit`, and never in a prediction."""

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        """Fits each step on what the one before gives. Rows of one group are one patient's."""
        y = np.asarray(y)
        weight, groups = effective_weights(y, sample_weight), numbered_groups(groups, len(y))
        for _, step in self.steps[:-1]:
            if isinstance(step, Oversampler):
                X, sources = step.resample(X, y)
                y, weight, groups = y[sources], weight[sources], groups[sources]
            else:
                X = fit_weighted(step, X, y, weight, groups).transform(X)
        fit_weighted(self.steps[-1][1], X, y, weight, groups)
        return self
