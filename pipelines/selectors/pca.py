"""Principal components, as a comparison for selection."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pipelines.columns import Matrix
from pipelines.selectors.base import Sample
from pipelines.selectors.keep_all import KeepAll
from schemas.arrays import Mask

VARIANCE_KEPT = 0.95


class PrincipalComponents(KeepAll):
    """The first `max_features` components, or with no limit those holding 95% of the variance.

    Every field must still be measured, and a component has no clinical meaning to explain, so a
    model built on them is never registered.
    """

    comparison_only = True

    def _select(self, sample: Sample) -> Mask:
        values, levels = sample.values, sample.levels
        indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        self.projection_ = make_pipeline(
            make_column_transformer((indicators, levels > 2), remainder=SimpleImputer()),
            StandardScaler(),
            PCA(
                min(self.max_features, *values.shape) if self.max_features else VARIANCE_KEPT,
                svd_solver="covariance_eigh",
            ),
        ).fit(values)
        return super()._select(sample)

    def transform(self, X: Matrix) -> Matrix:
        values = np.asarray(super().transform(X), dtype=np.float64)[:, self.usable_[self.support_]]
        components = self.projection_.transform(values)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(components, index=X.index, columns=self.get_feature_names_out())
        return components

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        super().get_feature_names_out(input_features)  # Refuses names that were not fitted.
        count = self.projection_[-1].n_components_
        return np.array([f"component {n}" for n in range(1, count + 1)], dtype=object)
