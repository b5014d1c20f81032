"""What every selector makes of required fields, weights, and fields that are seldom measured."""

import numpy as np
import pandas as pd
import pytest

from pipelines.columns import Constraints
from pipelines.selectors import SELECTORS
from pipelines.selectors.filter import FilterSelector
from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.subset_solver import SubsetSolver
from pipelines.selectors.unmeasured import MOST_REFUSED, refused
from schemas.errors import UserError

CHOOSERS = [name for name in SELECTORS if name not in ("none", "pca")]
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(500, 8)), columns=list("abcdefgh")).assign(constant=1.0)
y = (2 * X.a + 1.5 * X.b + X.c + rng.logistic(size=500) > 0).to_numpy(dtype=int)


def kept(name, limit, table=X, outcomes=y, weight=None, **constraints):
    selector = SELECTORS[name](limit, constraints=Constraints(**constraints))
    if isinstance(selector, SubsetSearch):
        selector.set_params(budget=100)
    return set(selector.fit(table, outcomes, weight).get_feature_names_out())


@pytest.mark.parametrize("name", CHOOSERS)
def test_always_counts_toward_the_limit_but_wins_over_it(name):
    assert kept(name, 3, always=("h", "constant"), never=("a",)) == {"h", "constant", "b"}
    assert kept(name, 1, always=("g", "h")) == {"g", "h"}


@pytest.mark.parametrize("name", CHOOSERS)
def test_the_anchor_is_kept_beside_the_limit(name):
    assert kept(name, 1, anchor="h") == {"h", "a"}


def test_none_keeps_all_but_never():
    assert kept("none", 1, never=("a",), always=("constant",)) == set(X) - {"a"}


def test_the_default_judges_a_field_by_what_it_adds_in_its_direction():
    twin = X.assign(h=X.a + X.h / 20)
    assert kept("bootstrap-lasso", 2, twin, always=("h",)) == {"h", "b"}
    assert kept("bootstrap-lasso", 2, directions={"a": -1}) == {"b", "c"}


def test_a_ranking_can_be_cut_at_another_count():
    ranking = SELECTORS["f-test"](2, constraints=Constraints(always=("h",))).fit(X, y)
    assert set(ranking.limited_to(4).get_feature_names_out()) == set("abch")
    assert set(ranking.get_feature_names_out()) == set("ah")


@pytest.mark.parametrize("name", CHOOSERS)
def test_weights_decide_which_field_matters(name):
    counts_more = np.arange(500) < 150
    outcomes = (np.where(counts_more, X.d, X.e) > 0).astype(int)
    assert kept(name, 1, X, outcomes) == {"e"}
    assert kept(name, 1, X, outcomes, np.where(counts_more, 20.0, 1.0)) == {"d"}


def test_the_solver_counts_a_weight_of_two_as_two_rows():
    values, levels, folds = X.to_numpy()[:, :4], np.zeros(4, int), np.arange(500) % 5
    counts, subsets = 1 + (values[:, 0] * y > 0.5), np.tri(4, dtype=bool)
    rows = np.repeat(np.arange(500), counts)
    weighted = SubsetSolver(values, y, levels, folds, counts.astype(float))
    repeated = SubsetSolver(values[rows], y[rows], levels, folds[rows], np.ones(len(rows)))
    np.testing.assert_allclose(weighted(subsets), repeated(subsets), atol=1e-3)


def test_a_filter_without_weights_says_so_only_when_given_some():
    class Gap(FilterSelector):
        def _score_field(self, values, y, nominal):
            return values[y == 1].mean() - values[y == 0].mean()

    assert list(Gap(1).fit(X, y, np.ones(500)).get_feature_names_out()) == ["a"]
    with pytest.raises(UserError, match="Gap cannot weight patients"):
        Gap(1).fit(X, y, 1.0 + y)


@pytest.mark.parametrize("name", CHOOSERS)
def test_a_panel_that_many_lack_does_not_get_them_refused(name):
    table = X.copy()
    table.loc[:200, ["a", "b", "c"]] = np.nan
    assert refused(table[sorted(kept(name, 5, table))].to_numpy()).mean() <= MOST_REFUSED


def test_a_ranking_keeps_the_best_of_the_panel_that_fits():
    table = X.copy()
    table.loc[:200, ["a", "b", "c"]] = np.nan
    chosen = kept("bootstrap-lasso", 6, table)
    assert (len(chosen), chosen & set("abc")) == (6, {"a", "b"})


def test_gaps_everywhere_do_not_leave_a_model_without_its_best_inputs():
    table = X.mask(np.random.default_rng(1).random(X.shape) < 0.3)
    assert kept("bootstrap-lasso", 6, table) >= {"a", "b"}
