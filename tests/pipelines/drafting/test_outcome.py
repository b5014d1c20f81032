"""Which values are the outcome, and what is asked about follow-up, sites and dates."""

import numpy as np
import pandas as pd
import pytest

from corisk import QuestionsError, UserError
from pipelines.drafting.options import OutcomeOptions
from pipelines.drafting.outcome import describe_outcome
from pipelines.tables import TableSource, WholeTable
from tests.support.exports import ROWS, clinic, followed

TIMED = {"time": "days", "horizon": 5}


def described(values, name="status", **options):
    table = pd.DataFrame({name: np.resize(np.array(values, dtype=object), ROWS), "days": 1})
    outcome = describe_outcome(
        WholeTable.read(TableSource(table), []), OutcomeOptions(name, **options), {}
    )
    return tuple(
        map(list, (outcome.positive, outcome.negative, outcome.competing, outcome.unknown))
    )


@pytest.mark.parametrize(
    ("values", "options", "sides"),
    [
        ([0, 1], {}, ([1], [0], [], [])),
        (["No", "Yes", "Pending"], {}, (["Yes"], ["No"], [], ["Pending"])),
        ([0, 1, 999], {}, ([1], [0], [], [999])),
        (["ckd", "notckd", "unknown"], {}, (["ckd"], ["notckd"], [], ["unknown"])),
        (["+", "-"], {}, (["+"], ["-"], [], [])),
        (["x", ""], {"negative": "blank"}, (["x"], [""], [], [])),
        ([-1, 1], {"positive": 1}, ([1], [-1], [], [])),
        (["A", "B"], {"positive": "b"}, (["B"], ["A"], [], [])),
        ([0, 1, "yes"], {"positive": True}, ([1, "yes"], [0], [], [])),
        ([0, 1] * 149 + [2, 0], {"positive": "1,2"}, ([1, 2], [0], [], [])),
        ([0, 1, 2], {"positive": "1,2,3"}, ([1, 2, 3], [0], [], [])),
        ([7, 8, 9, "Pending"], {"positive": [7]}, ([7], [8, 9], [], ["Pending"])),
        ([0, 1, 2], TIMED | {"competing": 2}, ([1], [0], [2], [])),
        ([0, 1, 2], TIMED | {"positive": 1, "negative": 2}, ([1], [2, 0], [], [])),
        (["MI", "alive", "lost"], TIMED, (["MI"], ["alive", "lost"], [], [])),
        (
            ["MI", "censored", "died"],
            TIMED | {"competing": "died"},
            (["MI"], ["censored"], ["died"], []),
        ),
        (["no", "yes", "lost"], {"negative": "lost"}, (["yes"], ["lost", "no"], [], [])),
    ],
    ids=range(17),
)
def test_the_sides_of_a_target(values, options, sides):
    assert described(values, **options) == sides


@pytest.mark.parametrize(
    ("values", "options", "answers"),
    [
        (["A", "B"], {}, ["positive"]),
        ([1, ""], {}, ["negative='blank'"]),
        ([1, 2], TIMED, ["positive"]),
        ([0, 1], TIMED | {"name": "censored"}, ["positive"]),
        ([0, 1, 2], TIMED | {"positive": 1}, ["competing=['2']"]),
        (["no", "yes", "censored"], {}, ["time='COLUMN'"]),
        (["event", "censored"], {}, ["time='COLUMN'"]),
        ([0, 1], {"time": "days"}, ["horizon"]),
    ],
    ids=range(8),
)
def test_an_unclear_target_is_asked_about(values, options, answers):
    with pytest.raises(QuestionsError) as asked:
        described(values, **options)
    assert all(a in question for a, question in zip(answers, asked.value.questions, strict=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "yes please"}, "has no value"),
        ({"positive": [0, 1]}, "some, but not all"),
        ({"competing": 0}, "needs its time"),
        (TIMED | {"positive": 1, "competing": 1}, "cannot be both"),
        (TIMED | {"time_unit": "weeks"}, "days, months, years"),
        ({"time": "days", "horizon": 3650}, "in years"),
    ],
    ids=range(6),
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        described([0, 1], **options)


def test_all_questions_come_at_once_and_each_has_its_answers(draft, questions, settings):
    table = followed().assign(hospital=np.resize(["A", "B", "C"], ROWS))
    asked = questions(table, target="status")
    options = ["positive=", "time='days'", "site='hospital'"]
    assert all(each in question for each, question in zip(options, asked, strict=True))
    assert not settings.datasets_dir.exists()

    found = draft(table, "status", competing=2, site="hospital", **TIMED)
    assert (list(found.fields), set(found.cohort.site)) == (["age", "pressure"], {"A", "B", "C"})
    np.testing.assert_allclose(found.cohort.outcome.years, table["days"] / 365.25)
    np.testing.assert_array_equal(found.cohort.outcome.status, table["status"])
    ordinary = draft(table, "status", positive=1, keep=["days", "hospital"])
    assert list(ordinary.fields) == ["age", "pressure", "days", "hospital"]


@pytest.mark.parametrize("name", ["v9", "Nachbeobachtung", "week"])
def test_follow_up_time_is_known_by_its_values(draft, questions, name):
    rng = np.random.default_rng(0)
    onset, close = rng.exponential(3000, ROWS), rng.uniform(1000, 3000, ROWS)
    table = clinic().assign(event=onset < close, **{name: np.minimum(onset, close).round()})
    [question] = questions(table)
    assert f"time={name!r}" in question
    assert name in draft(table, keep=name).fields


def test_measurements_that_protect_are_not_taken_for_follow_up_time(draft):
    table, rng = clinic(), np.random.default_rng(1)
    ill = table["event"]
    protective = {
        "exercise time": rng.normal(10 - 3 * ill, 2).round(1),
        "cd4": rng.gamma(2, 250 - 130 * ill).round(),
        "eGFR": np.where(ill, rng.uniform(3, 70, ROWS), rng.uniform(30, 120, ROWS)).round(),
    }
    assert not draft(table.assign(**protective)).left_out


def test_many_follow_up_times_get_one_question(draft, questions):
    names = [f"time_to_{event}" for event in ("death", "mi", "stroke", "hf")]
    table = clinic().assign(**dict.fromkeys(names, followed()["days"]))
    [question] = questions(table)
    assert f"exclude={names}" in question
    assert list(draft(table, exclude=names).fields) == ["age", "pressure"]


def test_those_who_left_can_be_left_out(draft):
    table = clinic().astype(str)
    table.loc[:29, "event"] = "lost to follow-up"
    cohort = draft(table, read_as={"event:lost to follow-up": "missing"}).cohort
    assert cohort.left_out == {"with no known outcome": 30}


def test_two_dates_give_the_time_and_an_unclear_order_is_asked_about(draft, questions):
    table = followed()
    months = (table.pop("days") // 30 + 1).astype(int)
    table["entry"] = "02/01/2000"
    table["last"] = [f"02/{1 + m % 12:02}/{2000 + m // 12}" for m in months]
    options = {"target": "status", "time": "entry,last", "horizon": 5, "competing": 2}
    assert "date_order" in questions(table, **options)[0]
    found = draft(table, date_order="dmy", date="last", **options)
    np.testing.assert_allclose(found.cohort.outcome.years, months / 12, atol=0.01)
    assert found.cohort.date.min() > np.datetime64("2000-02-01")


def test_what_was_filled_in_afterwards_is_left_out_with_follow_up(draft):
    table = followed()
    table["cause"] = np.where(table["status"] > 0, np.resize(["a", "b", "c"], ROWS), "")
    table["time_to_death"] = table["days"] + 3
    found = draft(table, "status", competing=2, **TIMED)
    assert list(found.left_out) == ["days", "cause", "time_to_death"]


def test_columns_that_give_the_outcome_away_are_left_out_or_marked(draft):
    rng = np.random.default_rng(4)
    vessels = (rng.random((ROWS, 3)) < 0.15).astype(int)
    y = vessels.any(axis=1)
    table = clinic().assign(
        event=y,
        code=np.where(y, "I25", "Z00"),
        **dict(zip(["lad", "lcx", "rca"], vessels.T, strict=True)),
        troponin=rng.normal(10 + 2 * y, 1).round(2),
        readmitted=rng.integers(0, 2, ROWS),
    )
    found = draft(table)
    assert list(found.fields) == ["age", "pressure", "troponin", "readmitted"]
    assert list(found.review) == ["troponin", "readmitted"]
    assert "lad, lcx, rca together" in found.left_out["lcx"]
    assert "code" in draft(table, keep="code").review


def test_few_events_are_enough_only_to_extend_an_equation(draft):
    with pytest.raises(UserError, match=r"Too few events.*start_from"):
        draft(clinic(30))
    assert draft(clinic(30), start_from="score2").definition.start_from == "score2"
