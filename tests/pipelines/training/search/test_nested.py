"""Nothing that is learned from a patient may touch the score on that patient."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.testbed.versions import plain_cohort
from pipelines.candidate import Candidate
from pipelines.training.presets import quick
from pipelines.training.search import nested, study
from pipelines.training.search.choice import choose, sensitive_threshold
from pipelines.training.search.crossfit import OUT_OF_TIME
from pipelines.training.search.splitters import by_date, by_patient, by_site, design_of
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from scoring.statistics.metrics import auroc
from tests.support.follow_up import followed, followed_cohort

RIVALS = [Candidate(), Candidate(selector="combined-rank", model="logistic")]


def table(rows=300, noise=0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("x")
    y = (rng.random(rows) < expit(X.x0 + 0.7 * X.x1 - 0.5 * X.x2)).to_numpy(np.intp)
    return X.join(pd.DataFrame(rng.normal(size=(rows, noise))).add_prefix("noise")), y


def estimated(study, folds, candidates=RIVALS):
    return nested.search(study, candidates, folds, Workers()).estimate(folds, Workers())


def reported_auroc(X, y, candidates=RIVALS, patient=None):
    study = study_of(X, y, patient=patient)
    held_out = estimated(study, by_patient(study.cohort, 0)[0], candidates)
    return auroc(y[held_out.rows], held_out.probability)


def study_of(X, y, **parts):
    return Study(plain_cohort(X, y, **parts), list(X), 0)


def test_shuffled_labels_give_chance():
    X, y = table(noise=40)
    rivals = [
        *RIVALS,
        Candidate(selector="bald-eagle", model="logistic", selector_params={"budget": 150}),
    ]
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
    patient = np.tile(np.arange(120), 3)
    assert reported_auroc(repeated, np.tile(labels, 3), memory, patient) < 0.62
    assert reported_auroc(repeated, np.tile(labels, 3), memory) > 0.85


@pytest.mark.parametrize(
    ("splitter", "sample_rows"),
    [(by_patient, 20_000), (by_patient, 400), (by_site, 20_000), (by_site, 400), (by_date, 20_000)],
)
def test_a_folds_own_follow_up_changes_none_of_its_predictions(monkeypatch, splitter, sample_rows):
    monkeypatch.setattr(study, "SAMPLE_ROWS", (sample_rows, sample_rows))
    cohort = followed_cohort(followed(600, "age")[0], site=True, date=True)
    folds = splitter(cohort, 0)[0][:2]
    own = np.isin(np.arange(len(cohort)), folds[0].test)
    years, status = cohort.outcome.years, cohort.outcome.status
    other = replace(
        cohort.outcome,
        years=np.where(own, years / 2, years),
        status=np.where(own, (status + 1) % 3, status),
    )
    first, second = (Study(c, list(c.X), 0) for c in (cohort, replace(cohort, outcome=other)))
    second.__dict__.update(_sampled=first._sampled)
    before, after = (estimated(each, folds) for each in (first, second))
    own = before.fold == 0
    np.testing.assert_array_equal(before.probability[own], after.probability[own])
    np.testing.assert_array_equal(before.threshold[own], after.threshold[own])
    assert own.all() or not np.allclose(before.probability[~own], after.probability[~own])


@pytest.mark.parametrize(("events", "sampled"), [(500, 50_000), (2_000, 25_000), (9_000, 20_000)])
def test_a_rare_outcome_gets_a_larger_subsample(events, sampled):
    rows = np.arange(50_000)
    patients = study_of(pd.DataFrame({"x": rows}), (rows < events).astype(np.intp))
    assert len(patients.sample(rows)) == sampled
    assert patients.y[patients.sample(rows)].mean() == pytest.approx(events / 50_000)


def test_random_folds_share_their_inner_fits():
    patients = study_of(*table())
    found = nested.search(patients, RIVALS[:1], by_patient(patients.cohort, 0)[0], Workers())
    assert len(found.results[0].fits) == 15


def test_a_failing_or_late_candidate_is_recorded_and_ends_nothing():
    patients = study_of(*table())
    splits = design_of(patients.cohort, 0).final
    broken = Candidate(selector="f-test", model="logistic", model_params={"C": -1})
    found = nested.search(patients, [broken, *RIVALS], splits, Workers())
    assert [bool(result.error) for result in found.results] == [True, False, False]
    assert [each.candidate for each in found.contenders] == RIVALS
    late = nested.search(patients, RIVALS, splits, Workers(), deadline=1)
    assert [result.error for result in late.results] == [None, OUT_OF_TIME]


def test_the_default_gives_way_only_to_a_clear_winner():
    rng = np.random.default_rng(0)
    truth, blur = rng.normal(size=(2, 400))
    y = (rng.random(400) < expit(2 * truth)).astype(np.intp)
    assert choose(y, np.ones(400), np.arange(400), [truth + 0.1 * blur, truth], None).winner == 0
    assert choose(y, np.ones(400), np.arange(400), [truth + blur, blur, truth], None).winner == 2


def test_a_certain_but_trifling_gain_does_not_displace_the_default():
    rng = np.random.default_rng(0)
    truth, blur = rng.normal(size=(2, 100_000))
    y, rows = (rng.random(len(truth)) < expit(truth)).astype(np.intp), np.arange(len(truth))
    winners = [
        choose(y, np.ones(len(y)), rows, [truth + noise * blur, truth], None).winner
        for noise in (0.1, 0.3)
    ]
    assert winners == [0, 1]


def test_the_statistical_threshold_is_the_highest_that_keeps_four_cases_in_five():
    risks = np.array([0.9, 0.7, 0.5, 0.3127, 0.1, 0.05])
    assert sensitive_threshold(np.array([1, 1, 1, 1, 1, 0]), risks) == 0.312
    weight = np.array([1, 1, 1, 1, 3, 1])
    assert sensitive_threshold(np.array([1, 1, 1, 1, 1, 0]), risks, weight) == 0.1


def test_a_statistical_threshold_never_exceeds_one_half():
    assert sensitive_threshold(np.array([1, 1, 0]), np.array([0.99, 0.95, 0.2])) == 0.5
