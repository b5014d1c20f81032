"""What every selector promises."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from pipelines.selectors import SELECTORS
from pipelines.selectors.search import SubsetSearch
from schemas.errors import UserError

LEVELS = {"flag": 2, "category": 4, "noise_category": 5}
PLANTED = {"number", "flag", "category"}
CHOOSERS = [name for name in SELECTORS if name not in ("none", "pca")]


def make(name, max_features=3, budget=150, **settings):
    selector = SELECTORS[name](max_features=max_features, **settings)
    return selector.set_params(budget=budget) if isinstance(selector, SubsetSearch) else selector


@pytest.fixture(scope="module")
def patients():
    """Three fields matter, and the category's effect does not follow the order of its codes."""
    rng, n = np.random.default_rng(0), 600
    X = pd.DataFrame({"constant": 1.0, "empty": np.nan}, index=rng.permutation(n) + 1000)
    for noise in range(6):
        X[f"noise_{noise}"] = rng.normal(size=n) * 10**noise
    X["noise_category"] = rng.integers(5, size=n)
    X["number"] = rng.normal(120, 20, size=n)
    X["flag"] = rng.integers(2, size=n)
    X["category"] = rng.integers(4, size=n)
    risk = (X.number - 120) / 12 + 2.5 * X.flag + 2.5 * X.category.isin([1, 2]) - 2.5
    y = (risk + rng.logistic(size=n) > 0).to_numpy(dtype=int)
    return X.astype(float).mask(rng.random(X.shape) < 0.05), y


@parametrize_with_checks(
    [make(name, max_features=2, budget=8) for name in SELECTORS],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "A weight of 2 is still one patient.",
        "check_classifiers_one_label_sample_weights": "Callers leave out rows of weight 0.",
    },
    xfail_strict=False,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", CHOOSERS)
def test_planted_fields_are_found(name, patients):
    assert set(make(name, levels=LEVELS).fit(*patients).get_feature_names_out()) == PLANTED


@pytest.mark.parametrize("name", SELECTORS)
def test_the_same_seed_gives_the_same_result(name, patients):
    selector = make(name, 6, budget=30, levels=LEVELS, random_state=3)
    first, second = (clone(selector).fit_transform(*patients) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("limit", [1, 2, 7])
@pytest.mark.parametrize("name", [*CHOOSERS, "pca"])
def test_the_limit_is_kept(name, limit, patients):
    assert 1 <= make(name, limit, levels=LEVELS).fit_transform(*patients).shape[1] <= limit


@pytest.mark.parametrize("limit", [None, 100])
@pytest.mark.parametrize("name", SELECTORS)
def test_constant_and_empty_fields_are_never_kept(name, limit, patients):
    selector = make(name, limit, levels=LEVELS).fit(*patients)
    assert not selector.get_support()[:2].any()


@pytest.mark.parametrize("name", [*CHOOSERS, "none"])
def test_a_table_keeps_its_index_values_and_gaps(name, patients):
    X, y = patients
    selector = make(name, levels=LEVELS).fit(X, y)
    pd.testing.assert_frame_equal(selector.transform(X), X[selector.get_feature_names_out()])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SELECTORS)
def test_awkward_tables(name):
    """One field, one event, a field that is the outcome, twins, and a field of one outcome."""
    y = np.repeat([0, 1], 6)
    ramp, seen_in_events = np.arange(12.0), np.where(y, np.arange(12.0), np.nan)
    assert make(name).fit_transform(ramp[:, None], y).shape == (12, 1)
    assert make(name).fit_transform(ramp[:, None], ramp == 4).shape == (12, 1)
    assert make(name).fit_transform(np.column_stack([y, y, ramp, seen_in_events]), y).size


@pytest.mark.parametrize("name", SELECTORS)
def test_what_cannot_be_selected_from_is_refused(name, patients):
    X, y = patients
    with pytest.raises(UserError, match="constant or empty"):
        make(name).fit(X[["constant", "empty"]], y)
    with pytest.raises(ValueError, match="2 classes"):
        make(name).fit(X, np.zeros_like(y))
    with pytest.raises(ValueError, match="max_features"):
        make(name, 0).fit(X, y)


def test_reordered_columns_are_refused(patients):
    X, y = patients
    with pytest.raises(ValueError, match="same order"):
        make("chi2").fit(X, y).transform(X.iloc[:, ::-1])


def test_none_ignores_the_limit(patients):
    assert make("none", 1).fit_transform(*patients).shape[1] == patients[0].shape[1] - 2


def test_components_are_uncorrelated_numbers_for_comparison_only(patients):
    X, y = patients
    components = make("pca", levels=LEVELS).fit_transform(X, y)
    assert components.index.equals(X.index)
    assert components.columns.intersection(X.columns).empty
    np.testing.assert_allclose(components.corr(), np.eye(3), atol=1e-8)
    assert [name for name, kind in SELECTORS.items() if kind.comparison_only] == ["pca"]
