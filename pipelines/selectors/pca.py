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
from pipelines.selectors.base import FieldSelector
from schemas.arrays import Floats, Ints, Mask

VARIANCE_KEPT = 0.95


class PrincipalComponents(FieldSelector):
    """The first `max_features` components, or with no limit those holding 95% of the variance.

    Every field must still be measured, and a component has no clinical meaning to explain, so a
    model built on them is never registered.
    """

    comparison_only = True

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        self.projection_ = make_pipeline(
            make_column_transformer((indicators, levels > 2), remainder=SimpleImputer()),
            StandardScaler(),
            PCA(
                self._limit(min(values.shape)) if self.max_features else VARIANCE_KEPT,
                svd_solver="covariance_eigh",
            ),
        ).fit(values)
        return np.ones(len(levels), dtype=np.bool_)

    def transform(self, X: Matrix) -> Matrix:
        values = np.asarray(super().transform(X), dtype=np.float64)
        components = self.projection_.transform(values)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(components, index=X.index, columns=self.get_feature_names_out())
        return components

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        super().get_feature_names_out(input_features)  # Refuses names that were not fitted.
        count = self.projection_[-1].n_components_
        return np.array([f"component {n}" for n in range(1, count + 1)], dtype=object)
