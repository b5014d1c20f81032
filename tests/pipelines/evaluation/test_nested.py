"""Nothing that is learned from a patient may touch the score on that patient."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pipelines.candidate import Candidate
from pipelines.evaluation import nested, study
from pipelines.evaluation.choice import choose, sensitive_threshold
from pipelines.evaluation.crossfit import OUT_OF_TIME
from pipelines.evaluation.study import Study
from pipelines.evaluation.workers import Workers
from pipelines.presets import quick
from scoring.statistics.metrics import auroc

RIVALS = [Candidate(), Candidate(selector="combined-rank", model="logistic")]


def table(rows=300, noise=0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("x")
    y = (rng.random(rows) < expit(X.x0 + 0.7 * X.x1 - 0.5 * X.x2)).to_numpy(np.intp)
    return X.join(pd.DataFrame(rng.normal(size=(rows, noise))).add_prefix("noise")), y


def searched(patients, candidates=RIVALS, **options):
    return nested.search(patients, candidates, lambda _: True, None, Workers(), **options)


def reported_auroc(X, y, candidates=RIVALS, seed=0):
    rows, probability, _ = searched(Study(X, y, None, 5, seed), candidates).estimate(Workers())
    return auroc(y[rows], probability)


def test_shuffled_labels_give_chance():
    X, y = table(noise=40)
    rivals = [*RIVALS, Candidate(selector="bald-eagle", model="logistic")]
    shuffled = (np.random.default_rng(seed).permutation(y) for seed in range(8))
    assert 0.45 < np.mean([reported_auroc(X, labels, rivals) for labels in shuffled]) < 0.55


def test_two_hundred_noise_columns_raise_nothing():
    plain = reported_auroc(*table(), quick())
    assert plain > 0.7
    assert reported_auroc(*table(noise=200), quick()) <= plain + 0.01


def test_repeated_patients_do_not_let_a_memory_win():
    X, y = table(rows=120)
    labels = np.random.default_rng(0).permutation(y)
    memory = [Candidate(selector="none", model="knn", model_params={"n_neighbors": 1})]
    repeated = pd.concat([X] * 3)
    assert reported_auroc(repeated, np.tile(labels, 3), memory) < 0.62
    assert reported_auroc(repeated.reset_index(drop=True), np.tile(labels, 3), memory) > 0.85


@pytest.mark.parametrize("sample_rows", [20_000, 200], ids=["nested", "holdout"])
def test_a_folds_own_outcomes_change_none_of_its_predictions(monkeypatch, sample_rows):
    monkeypatch.setattr(study, "SAMPLE_ROWS", sample_rows)
    X, y = table()
    first = Study(X, y, None, 3, 0)
    second = replace(first, y=np.where(first.folds == 0, 1 - y, y))
    second.__dict__.update(folds=first.folds, sampled=first.sampled)
    before, after = (searched(each).estimate(Workers()) for each in (first, second))
    own = first.folds[before.rows] == 0
    np.testing.assert_array_equal(before.probability[own], after.probability[own])
    np.testing.assert_array_equal(before.predicted[own], after.predicted[own])
    assert own.all() or not np.allclose(before.probability[~own], after.probability[~own])


def test_a_failing_or_late_candidate_is_recorded_and_ends_nothing():
    patients = Study(*table(), None, 3, 0)
    broken = Candidate(selector="f-test", model="logistic", model_params={"C": -1})
    found = searched(patients, [broken, *RIVALS])
    assert [bool(result.error) for result in found.results] == [True, False, False]
    assert [each.candidate for each in found.contenders] == RIVALS
    assert [result.error for result in searched(patients, deadline=1).results] == [
        None,
        OUT_OF_TIME,
    ]


def test_the_default_gives_way_only_to_a_clear_winner():
    rng = np.random.default_rng(0)
    truth, blur = rng.normal(size=(2, 400))
    y = (rng.random(400) < expit(2 * truth)).astype(np.intp)
    assert choose(y, np.arange(400), [truth + 0.1 * blur, truth], None).winner == 0
    assert choose(y, np.arange(400), [truth + blur, blur, truth], None).winner == 2


def test_the_statistical_threshold_is_the_highest_that_keeps_four_cases_in_five():
    risks = np.array([0.9, 0.7, 0.5, 0.3127, 0.1, 0.05])
    assert sensitive_threshold(np.array([1, 1, 1, 1, 1, 0]), risks) == 0.312
