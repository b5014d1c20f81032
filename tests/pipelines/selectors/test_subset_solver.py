import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score

from pipelines.columns import design_matrix
from pipelines.selectors.subset_solver import SubsetSolver
from scoring.statistics.resampling import assign_folds


def unclipped_log_loss(model, X, y):
    return np.logaddexp(0, (1 - 2 * y) * model.decision_function(X)).mean()


def table(kind, rng):
    n = 40 if kind == "more fields than rows" else 800
    X = rng.normal(size=(n, 60 if n == 40 else 12))
    levels = np.zeros(X.shape[1], dtype=int)
    risk = X[:, 0] - X[:, 1] + rng.logistic(size=n)
    y = (risk > np.quantile(risk, 0.99 if kind == "rare outcome" else 0.7)).astype(int)
    match kind:
        case "categories and gaps":
            X[:, :4], levels[:4] = np.digitize(X[:, :4], [-0.5, 0.5]), 3
            X[rng.random(X.shape) < 0.2] = np.nan
        case "separable":
            X[:, 0] = y
        case "twins":
            X[:, 1:] = X[:, :1]
        case "heavy tails":
            X = np.sinh(2 * X)
        case "flags of one patient":
            X[:, 2:] = np.arange(n)[:, None] == np.flatnonzero(y)[:10]
    return X, y, levels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "categories and gaps",
        "separable",
        "twins",
        "heavy tails",
        "rare outcome",
        "flags of one patient",
        "more fields than rows",
    ],
)
def test_losses_match_scikit_learn(kind):
    rng = np.random.default_rng(0)
    X, y, levels = table(kind, rng)
    folds = assign_folds(y, np.arange(len(y)), 5, 0)
    subsets = rng.random((5, X.shape[1])) < np.linspace(0, 1, 5)[:, None]
    subsets[:, 0] = True
    design, owners = design_matrix(X, levels)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    expected = [
        cross_val_score(
            model, design[:, row[owners]], y, cv=PredefinedSplit(folds), scoring=unclipped_log_loss
        ).mean()
        for row in subsets
    ]
    solver = SubsetSolver(X, y, levels, folds, np.ones(len(y)))
    np.testing.assert_allclose(solver(subsets), expected, atol=1e-3)
    np.testing.assert_allclose([solver(row[None])[0] for row in subsets], expected, atol=1e-3)


def test_memory_does_not_grow_with_the_number_of_subsets():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 200)), rng.integers(2, size=5000)
    solver = SubsetSolver(X, y, np.zeros(200, dtype=int), np.arange(5000) % 5, np.ones(5000))
    subsets = rng.random((200, 200)) < 0.1
    tracemalloc.start()
    try:
        solver(subsets)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes
