"""Read each library's fitted trees, and store their splits in the fields' own units.

The writer of a model made of trees only has to fill a `Forest` from the fitted classifier. It
returns the log-odds that the leaves add to, or None when they add up to a probability.
"""

import json
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy.special import logit

from pipelines.columns import Estimator
from pipelines.graphs.exporters.forest import Branch, Forest
from schemas.arrays import Floats


def _add_scikit_tree(
    forest: Forest, tree: Any, leaves: Floats, weight: float, columns: Sequence[int] | None = None
) -> None:
    owners = tree.feature if columns is None else np.take(columns, tree.feature, mode="clip")
    parts = (owners, tree.threshold, tree.children_left, tree.children_right)
    splits = list(map(Branch, *(part.tolist() for part in parts)))
    values = leaves.tolist()
    forest.add(0, lambda node: values[node] if splits[node].low < 0 else splits[node], weight)


def read_averaged(forest: Forest, model: Estimator) -> None:
    """One scikit-learn tree, or the mean of several."""
    trees = getattr(model, "estimators_", [model])
    columns = getattr(model, "estimators_features_", [None] * len(trees))
    for member, own in zip(trees, columns, strict=True):
        _add_scikit_tree(forest, member.tree_, member.tree_.value[:, 0, 1], 1 / len(trees), own)


def read_adaboost(forest: Forest, model: Estimator) -> float:
    weights = 2 * model.estimator_weights_ / model.estimator_weights_.sum()
    # Boosting that ends early leaves more weights than trees.
    for member, weight in zip(model.estimators_, weights, strict=False):
        _add_scikit_tree(forest, member.tree_, 2.0 * member.tree_.value[:, 0].argmax(1) - 1, weight)
    return 0.0


def read_gradient_boosting(forest: Forest, model: Estimator) -> float:
    for member in model.estimators_[:, 0]:
        _add_scikit_tree(forest, member.tree_, member.tree_.value[:, 0, 0], model.learning_rate)
    return float(logit(model.init_.class_prior_[1]))


def read_lightgbm(forest: Forest, model: Estimator) -> float:
    def read(node: dict[str, Any]) -> Branch | float:
        if "leaf_value" in node:
            return float(node["leaf_value"])
        children = node["left_child"], node["right_child"]
        return Branch(node["split_feature"], node["threshold"], *children)

    for tree in model.booster_.dump_model()["tree_info"]:
        forest.add(tree["tree_structure"], read)
    return float(getattr(model, "start_", 0.0))


def read_xgboost(forest: Forest, model: Estimator) -> float:
    def read(tree: dict[str, Any], node: int) -> Branch | float:
        value, low = tree["split_conditions"][node], tree["left_children"][node]
        if low < 0:
            return float(value)
        below = math.ceil(value) - 1  # XGBoost asks "less than", and ranks are whole numbers
        return Branch(tree["split_indices"][node], below, low, tree["right_children"][node])

    learner = json.loads(model.get_booster().save_raw("json"))["learner"]
    for tree in learner["gradient_booster"]["model"]["trees"]:
        forest.add(0, partial(read, tree))
    return float(logit(model.intercept_[0]))


def read_catboost(forest: Forest, model: Estimator) -> float:
    # Every node of a level asks the same question, whose answer is one bit of the leaf's number.
    def read(tree: dict[str, Any], node: tuple[int, int]) -> Branch | float:
        (level, leaf), splits = node, tree["splits"] or []
        if level == len(splits):
            return float(tree["leaf_values"][leaf])
        children = (level + 1, leaf), (level + 1, leaf | 1 << level)
        return Branch(splits[level]["float_feature_index"], splits[level]["border"], *children)

    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        trees = json.loads(path.read_bytes())["oblivious_trees"]
    scale, bias = model.get_scale_and_bias()
    for tree in trees:
        forest.add((0, 0), partial(read, tree), scale)
    return float(bias)
