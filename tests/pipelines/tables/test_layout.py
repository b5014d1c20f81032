"""However a cohort is laid out, the same patients come back, or a question."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import corisk
from pipelines.evidence.conclusions import conclude
from pipelines.graphs.equations import load_equation
from pipelines.synthetic import LAYOUTS, MAP, generate, write
from pipelines.tables import TableSource, load_cohort
from pipelines.validation.options import ValidationOptions
from pipelines.validation.reading import read_table
from scoring.statistics.outcome import DAYS_IN_A_YEAR
from scoring.storage.settings import Settings
from tests.support.cohorts import evidence_of

ON_ROWS = ("rows", "where", "event_date", "join_rows", "time_unit")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CORISK_HOME", str(tmp_path))


@cache
def truth(seed=0):
    return generate(500, seed)


def drafted(table, **options):
    return corisk.init("own", table, force=True, site="hospital", **options).definition


def trained_on(table, **options):
    return load_cohort(drafted(table, **options), Settings(), TableSource(table))


def validated_on(table, stored=None, **options):
    card = load_equation("score2").card
    card = card.model_copy(update={"definition": card.definition.model_copy(update=stored)})
    source = TableSource(table, mapping=MAP, constants={"region": "low"})
    return read_table(Settings(), card, None, source, ValidationOptions(**options), {})[0]


def assert_same(cohort, patients):
    order, seen = np.argsort(cohort.key), patients.seen
    assert list(cohort.key[order]) == list(patients.at_entry["id"].str.lower())
    pressure = cohort.X["sbp" if "sbp" in cohort.X else "systolic_bp"].to_numpy()
    np.testing.assert_array_equal(pressure[order], patients.at_entry["systolic_bp"])
    np.testing.assert_array_equal(cohort.X["age"].to_numpy()[order], patients.at_entry["age"])
    np.testing.assert_allclose(cohort.outcome.years[order] * DAYS_IN_A_YEAR, seen["days"], atol=0.1)
    statuses = seen["status"].map({"censored": 0, "event": 1, "death": 2})
    np.testing.assert_array_equal(cohort.outcome.status[order], statuses)


def asked(read, table, **options):
    with pytest.raises(corisk.QuestionsError) as error:
        read(table, **options)
    [question] = error.value.questions
    return question


@pytest.mark.parametrize("read", [trained_on, validated_on])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", [0, 1])
def test_every_layout_gives_the_same_cohort_or_a_question(read, layout, seed):
    table, options = write(truth(seed), layout)
    table = table.sample(frac=1, random_state=seed) if seed else table
    assert_same(read(table, **options), truth(seed))
    for name in options.keys() & ON_ROWS:
        try:
            cohort = read(table, **{key: options[key] for key in options if key != name})
        except corisk.QuestionsError as error:
            cohort, named = None, [o.name for q in error.questions for o in q.options]
        if cohort:
            assert_same(cohort, truth(seed))
        else:
            assert name in named


def test_a_repeated_key_is_asked_about_in_training_too():
    table, options = write(truth(), "endpoints")
    definition = drafted(table, **options).model_copy(update={"where": {}})
    with pytest.raises(corisk.QuestionsError, match=r"'id' repeats.*'mortality'.*`where`"):
        load_cohort(definition, Settings(), TableSource(table))
    assert list(validated_on(table, **options).left_out.values()) == [500]


@pytest.mark.parametrize("time", [{}, {"time": "tstop", "time_unit": "days", "competing": "death"}])
def test_the_question_names_both_ends_of_the_intervals(time):
    table = write(truth(), "intervals").table
    question = asked(drafted, table, target="status", positive="event", horizon=10, **time)
    assert "`rows='intervals'`" in question
    assert list(dict(question.options)["time"]) == ["tstart", "tstop"]


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [("tstop", 900, "gap"), ("tstop", 1100, "overlaps"), ("status", "event", "after the event")],
)
def test_intervals_that_do_not_join_are_refused(column, value, fault):
    table, options = write(truth(), "intervals")
    table.loc[table.index[table["tstart"] == 1000][0] - 1, column] = value
    with pytest.raises(corisk.UserError, match=f"for 1 patient, .*{fault}"):
        validated_on(table, **options)


def test_intervals_may_be_dates_that_include_their_last_day():
    table, options = write(truth(), "intervals")
    table["tstart"] += table["tstart"] > 0
    for name in ("tstart", "tstop"):
        table[name] = table["entered"] + pd.to_timedelta(table[name], "D")
    assert_same(validated_on(table, **options | {"time_unit": None}), truth())


def test_two_numbers_may_have_their_thousands_apart():
    table, options = write(truth(), "intervals")
    for name in ("tstart", "tstop"):
        table[name] = [f"{days:,}".replace(",", " ") for days in table[name]]
    assert_same(validated_on(table, **options), truth())


def test_visits_stay_apart_but_must_be_different_moments():
    table, options = write(truth(), "intervals")
    later = table.assign(tstop=table.groupby("id")["tstop"].transform("max"))
    assert len(validated_on(later, **options | {"rows": "visits"})) == len(table)
    table, options = write(truth(), "repeated-rows")
    with pytest.raises(corisk.UserError, match="no separate visits"):
        validated_on(table.assign(ward=np.arange(len(table)) % 2), **options, rows="visits")


def test_copies_count_once_without_a_key_too():
    table, options = write(truth(), "repeated-rows")
    assert len(validated_on(table.drop(columns="id"), **options)) == 500


@pytest.mark.parametrize("read", [trained_on, validated_on])
def test_the_events_date_may_be_the_target(read):
    patients = generate(500, deaths=False)
    table, options = write(patients, "event-date")
    table, options = table.drop(columns="status"), {"time": options["time"], "horizon": 10}
    assert asked(read, table, target="event_date", **options).kind == "event_date"
    assert_same(read(table, target="event_date", event_date="event_date", **options), patients)


def test_an_event_without_its_date_is_refused():
    table, options = write(truth(), "event-date")
    table.loc[table["event_date"].first_valid_index(), "event_date"] = None
    with pytest.raises(corisk.UserError, match="no readable date for the event in 1 row"):
        validated_on(table, **options)


def test_events_at_entry_are_asked_about():
    table, options = write(truth(), "durations")
    table.loc[:19, ["years", "status"]] = 0, "event"
    assert asked(validated_on, table, **options).kind == "at_entry"
    assert len(validated_on(table, **options, events_at_entry="keep")) == 500
    assert len(trained_on(table, **options, events_at_entry="drop")) == 480


@pytest.mark.parametrize("layout", ["intervals", "endpoints", "redcap"])
def test_a_versions_layout_holds_only_for_tables_that_have_it(layout):
    table, options = write(truth(), layout)
    own = drafted(table, **options)
    stored = {key: getattr(own, key) for key in ("group", "rows", "where", "join_rows", "outcome")}
    assert_same(validated_on(table, stored), truth())
    plain, options = write(truth(), "durations")
    assert_same(validated_on(plain, stored, **options), truth())


@pytest.mark.parametrize("join_rows", [None, True, False])
def test_a_repeating_form_adds_no_patient_and_links_none(join_rows):
    table, options = write(truth(), "durations")
    labs = table[["id"]].assign(redcap_repeat_instrument="labs", ldl=np.arange(500) % 9)
    table = pd.concat([table, labs[100:], labs[300:].assign(ldl=3)]).sample(frac=1, random_state=0)
    cohort = trained_on(table, **options, join_rows=join_rows)
    assert_same(cohort, truth())
    assert len(set(cohort.patient)) == 500


def test_a_blank_beside_causes_of_death_is_asked_about():
    table = write(truth()).table.drop(columns="years")
    table["status"] = table["status"].map({"event": "coronary", "death": "cancer"})
    options = {"target": "status", "positive": "coronary"}
    assert asked(drafted, table, **options).kind == "blank_outcome"
    assert len(trained_on(table, **options, negative="blank")) == 500


def test_a_horizon_of_one_year_is_in_the_singular_and_can_be_changed():
    table, options = write(generate(4000))
    outcome = drafted(table, **options | {"horizon": 1}).outcome
    assert outcome.label.endswith(" within 1 year")
    longer = ValidationOptions(horizon=5)
    # Earlier releases drafted the plural.
    for own in (outcome, outcome.model_copy(update={"label": f"{outcome.label}s"})):
        assert longer.label_for(own).endswith(" within 5 years")


def test_the_advice_on_a_horizon_that_is_too_long_works():
    table, options = write(truth(), "durations")
    table.loc[table["years"] > 8, ["years", "status"]] = 8, "censored"
    with pytest.raises(corisk.UserError, match="Too few patients reach") as error:
        validated_on(table, **options)
    advice = dict(error.value.args[0].options) | {"threshold": 0.1, "same_outcome": True}
    ValidationOptions(**options | advice).check(load_equation("score2").card)
    assert validated_on(table, **options | advice).outcome.horizon == 8


@pytest.mark.parametrize("layout", ["endpoints", "intervals"])
def test_only_lost_patients_are_a_concern(layout):
    table, options = write(truth(), layout)
    cohort = validated_on(table, **options)
    evidence = evidence_of(cohort, np.linspace(0.01, 0.3, len(cohort)))

    def is_concern(lost):
        found = evidence.model_copy(update={"left_out": evidence.left_out | {"refused": lost}})
        [said] = (each for each in conclude(found, cohort.definition) if each.kind == "left_out")
        return said.is_concern

    assert [is_concern(lost) for lost in (0, 26, 27)] == [False, False, True]
