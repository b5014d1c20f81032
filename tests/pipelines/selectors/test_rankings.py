import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, f_oneway, rankdata
from sklearn.feature_selection import RFE, chi2, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import minmax_scale, scale

from pipelines.selectors import SELECTORS


@pytest.fixture(scope="module")
def numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    return X, (X[:, :3] @ [2, 1, 0.7] + rng.logistic(size=400) > 0).astype(int)


def scores(name, X, y, **settings):
    return SELECTORS[name](**settings).fit(X, y).scores_


def test_numbers_score_as_in_scikit_learn(numbers):
    X, y = numbers
    np.testing.assert_allclose(scores("chi2", X, y), chi2(minmax_scale(X), y)[0])
    np.testing.assert_allclose(scores("f-test", X, y), f_classif(X, y)[0])


def test_a_category_scores_its_statistic_less_chance(numbers):
    values, y = numbers
    codes = np.digitize(values[:, 1], [-1, 0, 1])
    X, levels = pd.DataFrame({"pain": codes}), {"pain": 4}
    expected = {
        "chi2": chi2_contingency(pd.crosstab(codes, y)).statistic - 2,
        "f-test": 3 * f_oneway(*(y[codes == code] for code in range(4))).statistic - 2,
        "mutual-information": mutual_info_score(codes, y) - 3 / 800,
    }
    for name, score in expected.items():
        assert scores(name, X, y, levels=levels)[0] == pytest.approx(score)


@pytest.mark.parametrize("name", ["chi2", "f-test", "mutual-information"])
def test_a_field_is_scored_on_those_measured(name, numbers):
    X, y = numbers
    gappy = X.copy()
    gappy[:100] = np.nan
    np.testing.assert_allclose(scores(name, gappy, y), scores(name, X[100:], y[100:]))


def test_mutual_information_sees_a_u_shape_that_f_misses(numbers):
    X, _ = numbers
    y = np.abs(X[:, 5]) > 1
    assert scores("mutual-information", X, y).argmax() == 5
    assert scores("f-test", X, y)[5] < 4


def test_the_combined_rank_is_the_mean_of_three(numbers):
    ranks = [rankdata(scores(name, *numbers)) for name in ("chi2", "f-test", "mutual-information")]
    np.testing.assert_allclose(scores("combined-rank", *numbers), np.mean(ranks, axis=0))


def test_the_default_sees_a_marker_through_its_long_tail(numbers):
    X, y = numbers
    skewed = np.column_stack([np.exp(4 * X[:, 0]), X[:, 1:]])
    assert scores("f-test", skewed, y)[0] < scores("f-test", skewed, y)[2]
    assert scores("bootstrap-lasso", skewed, y)[0] > scores("bootstrap-lasso", skewed, y)[2]


def test_the_lasso_drops_noise_without_a_limit(numbers):
    kept = SELECTORS["lasso"]().fit(*numbers).get_support()
    assert kept[:3].all()
    assert not kept[3:].all()


def test_elimination_agrees_with_scikit_learn(numbers):
    X, y = numbers
    expected = RFE(LogisticRegression(tol=1e-8)).fit(scale(X), y).support_
    np.testing.assert_array_equal(SELECTORS["rfe"]().fit(X, y).get_support(), expected)
