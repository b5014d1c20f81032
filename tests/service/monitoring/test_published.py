"""A published ten-year equation: no training patients, and outcomes long before its horizon."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import pytest

from benchmarks.testbed.audit import DAY, post_outcomes, predict
from pipelines.graphs.equations import load_equation
from schemas.evidence import Evidence, FollowUp, Incidence
from scoring.storage.settings import Settings
from service.models import LoadedModel
from service.monitoring import ComparedVersions, MonitoredPeriod, monitor, queries
from service.store.database import open_database
from service.store.database.tables import card_feedback
from service.store.database.tables import outcomes as outcomes_table

YEAR = 365.25
score2 = cache(lambda: load_equation("score2"))


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path)


def patients(count, ages=(50, 69), **values):
    rng = np.random.default_rng(count)
    common = score2().card.example | {"region": "very-high"} | values
    return [
        common | {"age": age, "systolic_bp": pressure, "subject": f"{ages} {number}"}
        for number, (age, pressure) in enumerate(
            zip(
                rng.integers(*ages, count).tolist(),
                rng.normal(145, 15, count).tolist(),
                strict=True,
            )
        )
    ]


def monitored(settings, stored=None, since=None):
    with open_database(settings) as database:
        result = monitor(
            database,
            ComparedVersions(LoadedModel(1, stored or score2()), 1, {}.__getitem__),
            MonitoredPeriod(since),
        )
    return result, {finding.kind: finding for finding in result.findings}


def follow(settings, hazard_ratio, years=2, count=3000, posted=lambda status: True):
    """Events come at `hazard_ratio` times the predicted rate. Some die first, and some are lost.

    Returns the mean predicted risk by `years`, and the true one.
    """
    replies = predict(settings, score2(), patients(count), days_ago=years * YEAR)
    rng = np.random.default_rng(0)
    rate = -np.log1p(-np.array([reply["probability"] for reply in replies])) / 10
    times = np.array(
        [
            np.minimum(rng.exponential(15, count), years),
            rng.exponential(1 / (hazard_ratio * rate)),
            rng.exponential(200, count),
        ]
    )
    outcomes = zip(times.argmin(axis=0), (years - times.min(axis=0)) * YEAR, strict=True)
    kept = [(reply, own) for reply, own in zip(replies, outcomes, strict=True) if posted(own[0])]
    post_outcomes(settings, *zip(*kept, strict=True))
    return [np.mean(1 - np.exp(-ratio * rate * years)) for ratio in (1, hazard_ratio)]


@pytest.mark.parametrize(
    ("hazard_ratio", "kind"),
    [(1, "early_agrees"), (2.5, "early_understated"), (0.4, "early_overstated")],
)
def test_two_years_show_whether_it_is_badly_off(settings, hazard_ratio, kind):
    expected, truth = follow(settings, hazard_ratio)
    result, findings = monitored(settings)
    assert "hazard is constant" in findings[kind].text
    assert result.outcomes.performance is None
    last = result.outcomes.early.curve[-1]
    assert (last.years, last.expected) == pytest.approx((2, expected), rel=0.001)
    assert last.observed.low < truth < last.observed.high


@pytest.mark.parametrize(
    ("hazard_ratio", "kind"), [(1, "early_events_only"), (2.5, "early_understated")]
)
def test_events_posted_alone_raise_no_false_alarm(settings, hazard_ratio, kind):
    follow(settings, hazard_ratio, posted=lambda status: status == 1)
    assert [each for each in monitored(settings)[1] if each.startswith("early")] == [kind]


def test_events_posted_more_readily_than_their_absence_are_not_called_understated(settings):
    rng = np.random.default_rng(1)
    follow(settings, 1, posted=lambda status: status == 1 or rng.random() < 0.2)
    assert [each for each in monitored(settings)[1] if each.startswith("early")] == [
        "early_unclear"
    ]


def test_events_that_came_early_in_training_are_expected_early(settings):
    follow(settings, 2.5)
    # Half of the ten years' hazard had come after two.
    course = Incidence.model_construct(incidence=1 - 0.8 ** np.array([0, 0.5, 1]))
    follow_up = FollowUp.model_construct(years=(0, 2, 10), overall=course)
    card = score2().card.model_copy(
        update={"evidence": Evidence.model_construct(follow_up=follow_up)}
    )
    _, findings = monitored(settings, replace(score2(), card=card))
    assert "as they did in training" in findings["early_agrees"].text


def test_at_the_horizon_the_lost_are_weighted_and_not_dropped(settings):
    follow(settings, 1, years=11)
    outcomes = monitored(settings)[0].outcomes
    live = outcomes.performance
    assert not outcomes.observed_to_expected.excludes(1)
    assert live.events / outcomes.known > 1.15 * live.observed_rate


@pytest.mark.parametrize("later", [(1, 2 * YEAR), (0, 1)])
def test_news_on_a_later_prediction_ends_an_earlier_ones_follow_up(settings, later):
    first = predict(settings, score2(), patients(40), days_ago=11 * YEAR)
    again = predict(settings, score2(), patients(40), days_ago=8 * YEAR)
    post_outcomes(settings, first, [(0, 8 * YEAR)] * 40)
    post_outcomes(settings, again, [(1, 5 * YEAR)] * 10 + [(2, 5 * YEAR)] * 10 + [later] * 10)
    outcomes = monitored(settings)[0].outcomes
    assert (outcomes.due, outcomes.known) == (40, 30)
    assert outcomes.performance.events == 10 + 10 * later[0]


def test_an_undated_event_is_not_weighted_for_those_lost_after_it_was_posted(settings):
    replies = predict(settings, score2(), patients(100), days_ago=11 * YEAR)
    post_outcomes(settings, replies, [(1, None)] * 20 + [(0, 5 * YEAR)] * 40 + [(0, None)] * 40)
    with open_database(settings) as database, database.begin() as connection:
        connection.execute(outcomes_table.update().values(created_at=time.time() - 9 * YEAR * DAY))
    assert monitored(settings)[0].outcomes.performance.observed_rate == pytest.approx(0.2)


@pytest.mark.parametrize(("posted", "is_off"), [(20, False), (200, True)])
def test_a_step_is_not_called_off_while_its_outcomes_are_coming_in(settings, posted, is_off):
    outcomes = [True] * 40 + [False] * 160
    predict(settings, score2(), patients(200), outcomes, days_ago=13 * YEAR)
    outcomes = [True, True, True, False] * (posted // 4)
    predict(settings, score2(), patients(200, (51, 69)), outcomes, days_ago=11 * YEAR)
    assert ("lately_off" in monitored(settings)[1]) == is_off


def test_few_known_outcomes_come_with_the_lowest_rate_that_they_allow(settings):
    predict(settings, score2(), patients(100), [True] * 20 + [False] * 10, days_ago=11 * YEAR)
    assert "the observed rate is 20.0%" in monitored(settings)[1]["poorly_followed"].text


def test_one_patient_is_in_the_singular(settings):
    predict(settings, score2(), patients(1), [True])
    assert "of 1 patient await" in monitored(settings)[1]["awaiting"].text


@pytest.mark.parametrize("since", [None, datetime.now(UTC) - timedelta(7)])
def test_drift_is_from_the_first_patients_and_says_so(settings, since):
    predict(settings, score2(), patients(200, (40, 55), current_smoker=False), days_ago=60)
    predict(settings, score2(), patients(200, (55, 69), current_smoker=True))
    result, findings = monitored(settings, since=since)
    shifts = {drift.name: drift.direction for drift in result.inputs if drift.has_shifted}
    assert shifts == {"age": "higher", "current_smoker": "more often yes"}
    assert "first 200 patients" in findings["no_training"].text


def test_the_first_patients_do_not_dilute_a_shift_from_themselves(settings):
    smokers = [number % 10 < 2 for number in range(200)] + [
        number % 2 == 0 for number in range(200)
    ]
    shifting = zip(patients(400), smokers, strict=True)
    predict(settings, score2(), [own | {"current_smoker": smokes} for own, smokes in shifting])
    assert "smoker (more often yes" in monitored(settings)[1]["drifted"].text


def test_a_card_counts_once_by_its_latest_feedback(settings):
    first, second, _ = predict(settings, score2(), patients(3), channel="cds")
    predict(settings, score2(), patients(2))
    reports = [(first, 2, "accepted", None), (first, 1, "overridden", "wrong-data")]
    with open_database(settings) as database, database.begin() as connection:
        for reply, when, outcome, reason in (*reports, (second, 1, "overridden", "later")):
            row = {"occurred_at": when, "outcome": outcome, "reason": reason, "created_at": 3}
            connection.execute(
                card_feedback.insert().values(prediction_id=reply["id"], caller="key:a", **row)
            )
    expected = {"cards": 3, "accepted": 1, "overridden": 1, "reasons": {"later": 1}}
    assert monitored(settings)[0].feedback.model_dump() == expected


def test_reading_in_parts_loses_and_repeats_no_row(settings, monkeypatch):
    monkeypatch.setattr(queries, "_ROWS_AT_ONCE", 7)
    replies = [
        reply
        for count, version in ((5, 2), (20, 1), (3, 2), (8, 1), (6, 1))
        for reply in predict(settings, score2(), patients(count), version=version)
    ]
    with open_database(settings) as database, database.connect() as connection:
        whole = queries.read_history(connection, "score2", MonitoredPeriod())
    history = whole.read()
    assert history["id"].astype(str).tolist() == [reply["id"] for reply in replies]
    assert history["risk"] == pytest.approx([reply["probability"] for reply in replies], abs=1e-8)
    assert len(whole.first_of_each_patient()) == 20
