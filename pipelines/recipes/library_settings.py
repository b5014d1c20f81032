"""The papers give few settings, so their models get each library's own rather than corisk's.

It matters: corisk's are regularised, and an unpruned forest gains far more from a leak.
"""

from typing import Any

_UNPRUNED = {"max_depth": None, "min_samples_leaf": 1}

_SETTINGS: dict[str, dict[str, Any]] = {
    "tree": _UNPRUNED,
    "random-forest": _UNPRUNED,
    "bagging": {"estimator": None, "n_estimators": 10},
    "gradient-boosting": {
        "learning_rate": 0.1,
        "max_depth": 3,
        "min_samples_leaf": 1,
        "subsample": 1.0,
    },
    "lightgbm": {"learning_rate": 0.1, "num_leaves": 31, "reg_lambda": 0.0},
    "xgboost": {"learning_rate": 0.3, "max_depth": 6},
    "catboost": {"learning_rate": 0.3, "depth": 6},  # Its own 1,000 small steps, in 100.
    "knn": {"n_neighbors": 5},
    "svm-poly": {"C": 1.0},
    "naive-bayes": {"var_smoothing": 1e-9},
    "mlp": {"hidden_layer_sizes": (100,), "solver": "adam", "alpha": 1e-4, "max_iter": 200},
}


def library_settings(model: str) -> dict[str, Any]:
    """
    >>> library_settings("soft-vote:knn+logistic")
    {'knn__n_neighbors': 5}
    """
    members = model.rpartition(":")[2].split("+")
    if len(members) == 1:
        return dict(_SETTINGS.get(model, {}))
    return {
        f"{member}__{name}": value
        for member in members
        for name, value in _SETTINGS.get(member, {}).items()
    }
