"""What is particular to one family of models."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.neighbors import KNeighborsClassifier

from pipelines.candidate import log_odds
from pipelines.models import svm
from pipelines.models.base import bounded
from pipelines.models.neighbours import NearestNeighbours
from tests.support.fitting import checked_graph, fitted, patients, unfitted

X, y = patients()
POINTS = np.random.default_rng(0).normal(size=(len(y), 3))


def test_neighbours_agree_with_scikit_learn_where_nothing_ties():
    ours, theirs = NearestNeighbours(9).fit(POINTS, y), KNeighborsClassifier(9).fit(POINTS, y)
    queries = POINTS + 0.1
    expected = theirs.predict_proba(queries).clip(0.001, 0.999)
    np.testing.assert_allclose(ours.predict_proba(queries), expected)


def test_neighbours_that_tie_all_count():
    model = NearestNeighbours(1).fit(np.array([[0.1], [0.3], [0.3], [9]]), np.array([1, 0, 0, 1]))
    assert model.predict_proba(np.array([[0.2]]))[0, 1] == pytest.approx(1 / 3)


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_svm_margin_is_libsvms(kernel):
    model = svm.KernelSvm(kernel).fit(POINTS, y)
    expected = model.machine_.decision_function(POINTS)
    np.testing.assert_allclose(model.decision_function(POINTS), expected, atol=1e-9)


def test_svm_trains_on_a_sample_of_a_large_table(monkeypatch):
    monkeypatch.setattr(svm, "MAX_ROWS", 100)
    assert svm.KernelSvm().fit(POINTS, y).machine_.shape_fit_[0] == 100


@pytest.mark.parametrize("rule", ["soft-vote", "hard-vote", "logit-mean"])
def test_vote_combines_its_members_by_its_rule(rule):
    names = ["tree", "knn", "logistic"]
    margins = np.array([bounded(log_odds(fitted(name), X)) for name in names])
    expected = {
        "soft-vote": expit(margins).mean(axis=0),
        "hard-vote": (margins > 0).mean(axis=0).clip(0.001, 0.999),
        "logit-mean": expit(margins.mean(axis=0)),
    }
    vote = fitted(f"{rule}:{'+'.join(names)}")
    np.testing.assert_allclose(vote.predict_proba(X)[:, 1], expected[rule])


def test_vote_hands_each_setting_to_its_member():
    vote = unfitted("tree+knn", model_params={"knn__n_neighbors": 3, "tree__max_depth": 1})["model"]
    tree, knn = (member.estimator for member in vote.members)
    assert (tree.max_depth, knn.n_neighbors) == (1, 3)


def test_network_stops_early_and_keeps_its_best_epoch():
    network = fitted("cnn")["model"].estimator_
    best = int(np.argmin(network.losses_))
    assert len(network.losses_) == best + 1 + network.patience < network.max_epochs
    cut_short = unfitted("cnn", model_params={"max_epochs": best + 1}).fit(X, y)
    np.testing.assert_array_equal(log_odds(cut_short, X), log_odds(fitted("cnn"), X))


def test_network_holds_out_whole_groups():
    """Were a patient's rows on both sides, learning noise by heart would lower the loss."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 30)))
    repeated, outcomes = pd.concat([noise] * 8), np.tile(np.arange(60) % 2, 8)

    def best_loss(groups):
        pipeline = unfitted("cnn", model_params={"max_epochs": 20})
        pipeline.fit(repeated, outcomes, groups=groups)
        return min(pipeline["model"].estimator_.losses_)

    assert best_loss(None) < 0.2 < 0.5 < best_loss(repeated.index)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("random-forest", {"max_depth": None, "min_samples_leaf": 1, "n_estimators": 10}),
        ("bagging", {"max_features": 0.5, "n_estimators": 5}),
        ("adaboost", {"learning_rate": 0.5, "n_estimators": 10}),
        ("mlp", {"hidden_layer_sizes": (5, 3), "activation": "tanh"}),
        ("svm-poly", {"degree": 2}),
    ],
)
def test_other_settings_are_stored_faithfully(name, settings):
    checked_graph(unfitted(name, model_params=settings).fit(X, y), X)
