"""Lasso paths over bootstrap samples, after Bach's Bolasso (2008)."""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, lasso_path

from pipelines.columns import design_matrix
from pipelines.selectors.base import RankingSelector, Sample, field_sizes
from schemas.arrays import Floats
from scoring.statistics.resampling import bootstrap_counts

SAMPLES = 20
# Shares of the smallest penalty at which every coefficient is zero.
PENALTIES = np.geomspace(0.7, 0.03, 7)
PILOT_C = 0.05
TIE_BREAK = 1e-3


class BootstrapLasso(RankingSelector):
    """Ranks fields by how often the lasso uses them, over bootstrap samples and penalties.

    The logistic likelihood is replaced by its quadratic approximation around a ridge fit, so a
    sample costs one weighted least-squares path.
    """

    def _score_fields(self, sample: Sample) -> Floats:
        values, y, weight, groups, levels, _, _ = sample
        design, owners = design_matrix(values, levels)
        pilot = LogisticRegression(C=PILOT_C, solver="newton-cholesky").fit(design, y, weight)
        log_odds = pilot.decision_function(design)
        risk = expit(log_odds)
        weights = np.maximum(risk * (1 - risk), 1e-6)
        response = log_odds + (y - risk) / weights
        weights *= weight
        weights /= weights.mean()
        design -= np.average(design, axis=0, weights=weights)
        response -= np.average(response, weights=weights)
        penalties = PENALTIES * max(np.abs((response * weights) @ design).max() / len(y), 1e-9)

        rng = np.random.default_rng(self.random_state)
        sizes = []
        for _ in range(SAMPLES):
            counts = bootstrap_counts(groups, rng)
            drawn = counts > 0
            root = np.sqrt(counts[drawn] * weights[drawn])
            path = _path(design[drawn] * root[:, None], response[drawn] * root, penalties * len(y))
            sizes += [field_sizes(coefficients, owners) for coefficients in path.T]
        return np.asarray(np.mean(np.array(sizes) > 0, axis=0) + TIE_BREAK * np.mean(sizes, axis=0))


def _path(design: Floats, response: Floats, penalties: Floats) -> Floats:
    # A ranking needs no exact optimum.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        _, path, _ = lasso_path(
            design,
            response,
            alphas=penalties / len(response),
            precompute=design.T @ design,
            Xy=design.T @ response,
            check_input=False,
            tol=1e-3,
        )
    return np.asarray(path)
