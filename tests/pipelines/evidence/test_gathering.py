from dataclasses import replace

import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

from pipelines.evidence.approaches import compare_approaches
from pipelines.evidence.conclusions import conclude
from pipelines.evidence.gather import measure_latest
from pipelines.tables.subgroups import NOT_RECORDED
from tests.support.cohorts import evidence_of, followed_cohort, scored_cohort


def said(cohort, evidence):
    return {each.kind: each for each in conclude(evidence, cohort.definition)}


def aalen_johansen(outcome, at):
    fitter = AalenJohansenFitter(calculate_variance=False, seed=0, jitter_level=1e-7)
    return float(fitter.fit(outcome.years, outcome.status, 1).predict(at))


@pytest.fixture(scope="module")
def followed():
    cohort, risk = followed_cohort(1500)
    # Distinct times, which lifelines needs.
    years = cohort.outcome.years + np.linspace(0, 1e-5, len(cohort))
    cohort = replace(cohort, outcome=replace(cohort.outcome, years=years), site=None, date=None)
    return cohort, risk, evidence_of(cohort, risk, 0.15)


def test_weighted_metrics_agree_with_lifelines(followed):
    cohort, risk, evidence = followed
    years, status = cohort.outcome.years, cohort.outcome.status
    uncensored = KaplanMeierFitter().fit(years, status == 0)
    known = (status > 0) | (years > 10)
    weight = known / uncensored.predict(np.minimum(years, 10)).to_numpy()
    y = (status == 1) & (years <= 10)
    theirs = {
        "auroc": roc_auc_score(y, risk, sample_weight=weight),
        "brier": brier_score_loss(y, risk, sample_weight=weight),
        "sensitivity": recall_score(y, risk >= 0.15, sample_weight=weight),
    }
    assert {name: evidence.metrics[name].value for name in theirs} == pytest.approx(theirs, 2e-3)
    assert evidence.observed_rate == pytest.approx(aalen_johansen(cohort.outcome, 10), 2e-3)
    assert sum(dict(evidence.confusion).values()) == pytest.approx(len(cohort), abs=2)


def test_incidence_by_risk_group_agrees_with_lifelines(followed):
    cohort, risk, evidence = followed
    found, highest = evidence.follow_up, cohort.outcome.take(risk > np.quantile(risk, 0.75))
    assert len(found.by_risk) == 4
    for place in (8, 20):
        years = found.years[place]
        ours = found.by_risk[-1].incidence[place]
        assert ours == pytest.approx(aalen_johansen(highest, years), abs=1e-4)
    assert found.by_risk[-1].at_risk[8] == (highest.years >= 4).sum()
    assert evidence.events + found.competing + found.censored + found.reached == len(cohort)
    assert evidence.sample_size.available == round(found.effective_rows) < len(cohort)


def test_true_risks_are_found_calibrated_when_the_old_are_lost_sooner():
    cohort, risk = followed_cohort(24_000, "age")
    evidence = evidence_of(replace(cohort, site=None, date=None), risk)
    assert evidence.follow_up.censoring_depends_on == ("age",)
    assert evidence.observed_rate == pytest.approx(risk.mean(), rel=0.05)
    assert "risk_agrees" in said(cohort, evidence)


def test_a_period_that_nobody_was_followed_through_has_no_figures():
    cohort, risk = followed_cohort(1500, "entry")
    evidence = evidence_of(replace(cohort, site=None), risk)
    periods = [group for group in evidence.subgroups if group.by == "date"]
    assert [group.performance is not None for group in periods] == [True, True, False]
    assert periods[0].label.startswith("2000 to ")
    late = cohort.date > np.datetime64("2011")
    assert measure_latest(cohort.take(late), risk[late], risk[late] > 0.1, 900, 0) is None


def test_each_site_has_its_own_figures_and_a_poor_one_is_named():
    site = np.repeat(np.array(["North", "South", "Tiny"], dtype=object), [300, 294, 6])
    cohort, risk = scored_cohort(parts={"site": site})
    risk = np.where(site == "South", risk[::-1], risk)
    evidence = evidence_of(cohort, risk)
    by_site = evidence.summary()["by_site"]
    assert by_site["North"]["metrics"]["auroc"] == pytest.approx(
        roc_auc_score(cohort.y[:300], risk[:300])
    )
    assert by_site["Tiny"] == {"metrics": {}}
    found = said(cohort, evidence)
    assert found["sites"].is_concern
    assert "Site: South" in found["chance_within"].text


def test_a_named_category_is_a_subgroup():
    cohort, risk = scored_cohort(subgroups=["diabetes"])
    groups = {(g["by"], g["label"]): g for g in evidence_of(cohort, risk).summary()["subgroups"]}
    diabetic = cohort.X["diabetes"] == 1
    assert groups["diabetes", "yes"]["observed_rate"] == pytest.approx(cohort.y[diabetic].mean())


def test_a_subgroup_column_of_numbers_may_be_blank_for_all_who_are_measured():
    parts = {"subgroups": {"income": np.full(600, np.nan)}}
    cohort, risk = scored_cohort(parts=parts, subgroups=["income"])
    groups = evidence_of(cohort, risk).subgroups
    assert [each.label for each in groups if each.by == "income"] == [NOT_RECORDED]


def test_a_threshold_that_nearly_all_of_one_age_reach_is_remarked_on():
    cohort, risk = scored_cohort()
    found = said(cohort, evidence_of(cohort, risk))["low_specificity"]
    assert not found.is_concern  # these are the true risks
    assert found.facts["groups"] == ("0.0% (Age: 60 to under 70 years)",)


def test_repeated_rows_do_not_make_a_sample_large_enough():
    cohort, risk = scored_cohort(200)
    rows = np.tile(np.arange(200), 4)
    found = said(cohort, evidence_of(cohort.take(rows), risk[rows]))
    assert found["repeated"].facts == {"rows": 800, "patients": 200}
    size = found["sample_size"]
    assert (size.is_concern, size.facts["available"]) == (True, 200)
    assert size.facts["needed"] < 800


def test_each_bands_edge_has_figures_and_may_go_by_age():
    bands = {"source": "A guideline", "labels": ["low", "high"], "edges": [0.1]}
    cohort, risk = scored_cohort(bands=bands | {"by_age": [{"from_age": 50, "edges": [0.4]}]})
    at_threshold, at_edge = evidence_of(cohort, risk).cut_offs
    high = risk >= np.where(cohort.X["age"] >= 50, 0.4, 0.1)
    assert (at_edge.band, at_edge.risk) == ("high", None)
    assert at_edge.positive_predictive_value.value == pytest.approx(cohort.y[high].mean())
    assert at_threshold.share_positive == pytest.approx((risk >= 0.3).mean())


def test_a_column_is_compared_on_its_scale_and_what_cannot_be_says_why():
    scores = [
        {"column": "chart", "scale": "points"},
        {"column": "old", "scale": "percent"},
        {"column": "gone", "scale": "percent"},
        {"column": "rare", "scale": "points"},
        "score2",
        "no-such-score",
    ]
    cohort, risk = scored_cohort(scores=scores)
    age = cohort.X["age"].to_numpy()
    columns = {
        "chart": np.where(np.arange(600) < 50, np.nan, age // 5),
        "old": 50 * risk,
        "rare": np.where(np.arange(600) < 6, 1.0, np.nan),
    }
    evidence = evidence_of(replace(cohort, scores=columns), risk)
    chart, old = evidence.comparisons
    assert chart.score_auroc.value == pytest.approx(roc_auc_score(cohort.y[50:], age[50:] // 5))
    assert (chart.brier_difference, sum(chart.left_out.values())) == (None, 50)
    assert old.score_mean_risk == pytest.approx(risk.mean() / 2)
    assert list(evidence.not_compared) == ["gone", "rare", "SCORE2", "no-such-score"]
    assert "systolic_bp" in evidence.not_compared["SCORE2"]


def test_approaches_are_compared_on_the_rows_that_all_can_score():
    cohort, risk = scored_cohort()
    noisy = expit(logit(risk) + np.random.default_rng(0).normal(0, 2, 600))
    published = np.where(np.arange(600) < 40, np.nan, noisy)
    found = compare_approaches(cohort, "score2", {"published": published, "extended": risk}, 0)
    assert (found.left_out, found.approaches["extended"].performance.rows) == (40, 560)
    y, gain = cohort.y[40:], found.approaches["published"].auroc_gain
    assert gain.value == pytest.approx(roc_auc_score(y, risk[40:]) - roc_auc_score(y, noisy[40:]))
    assert gain.low > 0
