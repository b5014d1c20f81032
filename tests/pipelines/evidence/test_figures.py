"""Observed over expected, the smooth curve, comparisons and subgroups, against known truths."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from benchmarks.known_truth import cohort_of, table_of
from pipelines.evidence.gather import gather_evidence
from pipelines.evidence.measuring import performance
from pipelines.evidence.subgroups import divide_by_fields
from pipelines.graphs.equations import Applied, load_equation
from pipelines.synthetic.patients import generate
from pipelines.tables.loading import load_cohort
from pipelines.tables.source import TableSource
from schemas.definition import Definition
from schemas.errors import UserError
from scoring.statistics.reclassification import reclassify
from scoring.statistics.smoothing import smooth_calibration
from scoring.storage.settings import Settings


def samples():
    """A hundred censored cohorts of 2,000, each with its true risks."""
    patients = generate(200_000, 2, censoring="random")
    everyone = cohort_of(table_of(patients), site=None, date=None)
    everyone = replace(everyone, X=everyone.X[["age"]], others=())
    for rows in np.arange(200_000).reshape(100, -1):
        yield everyone.take(rows), patients.risk[rows]


def test_the_ratio_and_the_smooth_band_hold_the_truth_under_censoring():
    ratios, held, errors = [], [], []
    for cohort, risk in samples():
        ratios.append(performance(cohort, risk / 2, {}).observed_over_expected)
        y, weight = cohort.labels()
        curve = smooth_calibration(y, risk / 2, weight, cohort.person)
        truth = 2 * np.array(curve.x)
        held.append(np.mean((curve.low <= truth) & (truth <= curve.high)))
        errors.append(np.interp(0.06, curve.x, curve.y) / 0.12)
    assert np.mean([ratio.value for ratio in ratios]) == pytest.approx(2, rel=0.02)
    assert np.mean([not ratio.excludes(2) for ratio in ratios]) >= 0.92
    assert 0.92 <= np.mean(held) <= 0.98
    assert np.mean(errors) == pytest.approx(1, abs=0.03)


def test_the_smooth_curve_bends_counts_a_patient_once_and_needs_enough_of_them():
    rng, rows = np.random.default_rng(0), np.arange(40_000)
    risk = rng.uniform(0.02, 0.6, len(rows))
    y, ones = (rng.random(len(rows)) < np.minimum(risk, 0.3)).astype(int), np.ones(len(rows))
    curve = smooth_calibration(y, risk, ones, rows)
    assert np.interp([0.1, 0.2, 0.5], curve.x, curve.y) == pytest.approx([0.1, 0.2, 0.3], abs=0.015)
    thrice = np.repeat(rows, 3)
    repeated = smooth_calibration(y[thrice], risk[thrice], ones[thrice] / 3, thrice)
    assert repeated.low == pytest.approx(curve.low, abs=1e-3)
    assert smooth_calibration(y[:40], risk[:40], ones[:40], rows[:40]) is None
    assert smooth_calibration(y, 0.2 * ones, ones, rows) is None


def test_reclassification_counts_a_patient_once():
    y, ours, theirs = np.random.default_rng(0).random((3, 400)) < 0.4
    rows = np.repeat(np.arange(400), 1 + y)
    once = reclassify(y, ours, theirs, np.ones(400), np.arange(400), 0)
    assert once.events.up == np.sum(y & ours & ~theirs)
    assert once == reclassify(y[rows], ours[rows], theirs[rows], 1 / (1 + y[rows]), rows, 0)


def version(risk, horizon=10):
    card = load_equation("score2").card
    outcome = card.definition.outcome.model_copy(update={"horizon_years": horizon})
    definition = card.definition.model_copy(update={"outcome": outcome})
    changes = {"definition": definition, "provenance": "trained"}
    return Applied(logit(risk), card=card.model_copy(update=changes))


def test_versions_are_compared_as_full_follow_up_would_have_shown():
    patients = generate(30_000, censoring="random")
    risk, happened = patients.risk, patients.happened
    noisy = expit(logit(risk) + np.random.default_rng(0).normal(0, 1, len(risk)))
    is_old = patients.at_entry["age"].to_numpy() >= 50
    comparators = {
        "clinic:1": version(noisy),
        "clinic:2": version(np.where(is_old, risk, np.nan)),
        "short": version(risk / 2, horizon=5),
    }
    cohort = cohort_of(table_of(patients), site=None, date=None)
    found = gather_evidence(cohort, risk, risk >= 0.1, 0, comparators=comparators, threshold=0.1)
    worse, same, short = found.comparisons

    moved, moves = (risk >= 0.1) * 1.0 - (noisy >= 0.1), worse.reclassification
    assert not moves.events.net_gain.excludes(moved[happened].mean())
    assert not moves.non_events.net_gain.excludes(-moved[~happened].mean())
    assert moves.events.up == pytest.approx(np.sum(moved[happened] > 0), rel=0.1)
    assert worse.verdict == "better"
    assert same.reclassification.events.up == same.reclassification.non_events.down == 0
    assert short.brier_difference is short.reclassification is short.score_mean_risk is None

    joint = found.decisions
    assert (joint.rows, list(joint.scores)) == (is_old.sum(), ["clinic:1", "clinic:2"])
    assert joint.scores["clinic:2"] == joint.model
    benefit = np.mean(((noisy >= 0.1) * np.where(happened, 1, -1 / 9))[is_old])
    assert joint.scores["clinic:1"].y[9] == pytest.approx(benefit, abs=0.004)


def groups_by(values):
    table = table_of(generate(len(values), censoring="none")).assign(extra=values)
    cohort = cohort_of(table, subgroups=["extra"])
    assert "extra" not in cohort.X
    return {m.label: m.rows.sum() for m in divide_by_fields(cohort) if m.by == "extra"}


def test_any_column_is_a_subgroup_with_its_own_labels_and_rare_ones_are_not_named():
    labels = ["Urban"] * 100 + ["urban"] * 50 + ["Rural"] * 100 + [""] * 48 + ["Elm Farm"] * 2
    assert groups_by(labels) == {"Rural": 100, "Urban": 150, "not recorded": 48, "rarer values": 2}
    assert list(groups_by(np.arange(300) % 10 + 1)) == [str(n) for n in range(1, 11)]


def test_numbers_are_cut_into_bands():
    years = groups_by(1990 + np.arange(300) % 30)
    assert [rows for rows in years.values() if rows] == [100, 100, 100]
    assert groups_by(np.maximum(np.arange(300) - 249, 0))["under 1"] == 250


@pytest.mark.parametrize(
    ("lowest", "above", "cut"),
    [(0, 3.71, "3"), (0, 0.0372, "0.03"), (0, 237, "200"), (5.2, 5.3, "5.3")],
)
def test_the_band_of_a_common_lowest_value_ends_at_a_round_number(lowest, above, cut):
    values = np.append(np.full(250, lowest), above + np.arange(50) * (above - lowest) / 10)
    assert groups_by(values) == {f"under {cut}": 250, f"{cut} and over": 50, "not recorded": 0}


def test_too_many_labels_or_an_absent_column_are_refused():
    with pytest.raises(UserError, match="'extra' has 300 different values"):
        groups_by([f"street {number}" for number in range(300)])
    with pytest.raises(UserError, match=r"no column 'deprivaton'\. The nearest is 'deprivation'"):
        cohort_of(table_of(generate(300)), subgroups=["deprivaton"])


def test_a_field_that_folds_a_columns_values_does_not_fold_its_subgroups():
    table = table_of(generate(300, censoring="none"))
    race = {"type": "category", "label": "Race", "categories": {"a": [1], "b": [2, 3, 4, 5]}}
    document = cohort_of(table).definition.model_dump() | {"subgroups": ["race"]}
    definition = Definition.model_validate(document | {"fields": {"race": race}})
    cohort = load_cohort(definition, Settings(), TableSource(table.assign(race=table.deprivation)))
    assert [m.label for m in divide_by_fields(cohort) if m.by == "race"] == list("12345")
