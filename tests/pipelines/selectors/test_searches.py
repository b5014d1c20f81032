import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from pipelines.selectors import SELECTORS
from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import PROPOSALS_PER_SUBSET, Trials
from schemas.errors import UserError

SEARCHES = [name for name, kind in SELECTORS.items() if issubclass(kind, SubsetSearch)]


def patients(n_fields, n_planted, n=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, n_fields))).add_prefix("field_")
    return X, (X.iloc[:, :n_planted].sum(axis=1) + rng.logistic(size=n) > 0).to_numpy(dtype=int)


@pytest.mark.parametrize("name", SEARCHES)
def test_the_budget_is_spent_exactly_and_the_loss_only_falls(name):
    search = SELECTORS[name](max_features=10, budget=77).fit(*patients(30, 5))
    assert len(search.convergence_) == 77
    assert search.convergence_ == sorted(search.convergence_, reverse=True)
    assert search.convergence_[-1] < search.convergence_[0]


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "random-search"])
def test_each_search_beats_random_search(name):
    X, y = patients(40, 8)

    def loss(name):
        searches = [SELECTORS[name](10, random_state=seed, budget=400) for seed in range(3)]
        return np.mean([search.fit(X, y).convergence_[-1] for search in searches])

    assert loss(name) < loss("random-search") - 0.02


@pytest.mark.parametrize("name", ["bald-eagle", "genetic", "pso", "grasshopper"])
def test_the_subset_kept_is_the_best_that_was_scored(name):
    scored = {}

    def scorer(subsets):
        losses = np.random.default_rng(len(scored)).random(len(subsets))
        scored.update(zip(map(tuple, subsets), losses, strict=True))
        return losses

    trials = Trials(scorer, n_fields=20, limit=6, budget=60)
    SELECTORS[name]()._search(trials, np.random.default_rng(0))
    assert len(scored) == 60
    assert tuple(trials.best) == min(scored, key=scored.get)


def test_subsets_are_repaired_and_scored_once():
    batches = []

    def scorer(subsets):
        batches.append(subsets.tolist())
        return subsets @ [1.0, 2.0, 4.0]

    trials = Trials(scorer, n_fields=3, limit=2, budget=3)
    too_many, empty = [3.0, 1.0, 2.0], [-3.0, -1.0, -2.0]
    assert trials.score(np.array([too_many, empty, too_many]))[1].tolist() == [5, 2, 5]
    assert trials.score(np.array([empty, [1, 0, 0], [0, 0, 1]]))[1].tolist() == [2, 1, np.inf]
    assert batches == [[[True, False, True], [False, True, False]], [[True, False, False]]]
    assert trials.convergence == [5, 2, 1]
    assert trials.progress == 1


def test_a_search_that_proposes_nothing_new_ends():
    trials = Trials(lambda subsets: np.ones(len(subsets)), n_fields=9, limit=9, budget=5)
    trials.score(np.ones((5 * PROPOSALS_PER_SUBSET, 9)))
    assert trials.progress == 1
    assert len(trials.convergence) == 1


def test_a_classifier_as_fitness_agrees_with_the_fast_solver():
    X, y = patients(6, 2)
    ridge = make_pipeline(StandardScaler(), LogisticRegression())
    slow, fast = (SELECTORS["genetic"](budget=8, fitness=each).fit(X, y) for each in (ridge, None))
    np.testing.assert_allclose(slow.convergence_, fast.convergence_, atol=1e-3)


def test_the_fitness_decides_what_is_worth_keeping():
    X, _ = patients(3, 0)
    either_but_not_both = (X.field_0 > 0) ^ (X.field_2 > 0)
    search = SELECTORS["bald-eagle"](fitness=KNeighborsClassifier(15)).fit(X, either_but_not_both)
    assert list(search.get_feature_names_out()) == ["field_0", "field_2"]


def test_a_fitness_needs_no_probabilities():
    search = SELECTORS["ant-colony"](1, fitness=LinearSVC()).fit(*patients(3, 1))
    assert list(search.get_feature_names_out()) == ["field_0"]


def test_no_group_is_on_both_sides_of_a_fold():
    overlaps = []

    class Witness(BaseEstimator):
        def fit(self, X, y):
            self.seen_ = set(X["field_0"])
            return self

        def predict(self, X):
            overlaps.append(len(self.seen_ & set(X["field_0"])))
            return np.zeros(len(X))

    X, y = patients(1, 1, n=50)
    search = SELECTORS["genetic"](fitness=Witness())
    search.fit(pd.concat([X, X, X]), np.tile(y, 3), groups=np.tile(np.arange(50), 3))
    assert overlaps == [0] * 5


def test_the_second_tier_prunes_what_the_swarm_kept():
    X, y = patients(30, 3)
    swarm, pruned = (
        SELECTORS[name](budget=200).fit(X, y).get_support()
        for name in ("grasshopper", "grasshopper-ridge")
    )
    assert pruned[:3].all()
    assert pruned.sum() < swarm.sum()
    assert not (pruned & ~swarm).any()


@pytest.mark.parametrize("setting", [{"budget": 0}, {"budget": 2.5}, {"population": 1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SELECTORS["pso"](**setting).fit(*patients(3, 1))


def test_one_patient_is_refused():
    X, y = patients(3, 1)
    with pytest.raises(UserError, match="more than one patient"):
        SELECTORS["pso"]().fit(X, y, groups=np.full(len(y), 7))
