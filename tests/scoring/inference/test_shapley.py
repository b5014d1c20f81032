import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from scoring.inference import shapley
from scoring.inference.shapley import ShapleyEstimator
from tests.support.fitting import exact_shapley


def problem(n_fields, n_rows=16):
    rng = np.random.default_rng(n_fields)
    rows, weights = rng.normal(size=(n_rows, n_fields)), rng.uniform(1, 3, n_rows)
    return rows, weights, rng.normal(size=(5, n_fields))


def tangled(x):
    """Interactions of every order among all fields but the last."""
    return np.tanh(x[:, :-1].sum(axis=1)) + (x[:, :3] > 0).all(axis=1)


def errors(model, rows, weights, inputs):
    estimates = ShapleyEstimator(model, rows, weights).contributions(inputs)
    exact = np.array([exact_shapley(model, rows, weights, patient) for patient in inputs])
    return np.abs(estimates - exact).sum(axis=1) / np.abs(exact).sum(axis=1)


@pytest.mark.parametrize("n_fields", [1, 2, 5])
def test_few_fields_are_exact(n_fields):
    assert errors(tangled, *problem(n_fields)).max() < 1e-12


def test_interactions_of_two_fields_are_exact():
    assert errors(lambda x: x.sum(axis=1) ** 2, *problem(11)).max() < 1e-12


@pytest.mark.parametrize("depth", [8, None])
def test_forest_of_ten_inputs_is_within_a_tenth_of_enumeration(depth):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 10))
    y = X[:, 0] + tangled(X) + rng.normal(size=len(X))
    forest = RandomForestRegressor(30, max_depth=depth, max_features=3, random_state=0).fit(X, y)
    assert errors(forest.predict, *problem(10)).max() < 0.1


def test_too_many_fields_to_enumerate_are_still_within_a_tenth():
    assert errors(tangled, *problem(12)).mean() < 0.1


@pytest.mark.parametrize("n_fields", [4, 8, 15, 200])
def test_adds_up_and_gives_an_ignored_field_nothing(n_fields):
    rows, weights, inputs = problem(n_fields)
    estimator = ShapleyEstimator(tangled, rows, weights)
    parts = estimator.contributions(inputs)
    assert estimator.baseline == pytest.approx(np.average(tangled(rows), weights=weights))
    np.testing.assert_allclose(estimator.baseline + parts.sum(axis=1), tangled(inputs), atol=1e-12)
    assert not parts[:, -1].any()


def test_patient_gets_the_same_explanation_in_any_batch_and_process():
    rows, weights, inputs = problem(12)
    together = ShapleyEstimator(tangled, rows, weights).contributions(inputs)
    fresh = ShapleyEstimator(tangled, rows, weights)
    np.testing.assert_array_equal(fresh.contributions(inputs[::-2]), together[::-2])
    assert fresh.contributions(inputs[:0]).shape == (0, 12)


def test_work_follows_the_models_roughness_and_memory_is_bounded():
    def calls(model, n_fields):
        shapes = []
        rows, weights, inputs = problem(n_fields)
        estimator = ShapleyEstimator(lambda x: shapes.append(x.shape) or model(x), rows, weights)
        estimator.contributions(inputs[:1])
        return np.array(shapes)

    assert calls(lambda x: x.sum(axis=1), 10)[:, 0].sum() < 600 < calls(tangled, 10)[:, 0].sum()
    wide = calls(tangled, 500)
    assert wide.prod(axis=1).max() <= shapley.CELLS_AT_ONCE
    assert wide[:, 0].sum() <= shapley.MAX_EVALUATIONS
