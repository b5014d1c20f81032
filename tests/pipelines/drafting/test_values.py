"""A cell that holds information reaches the model, from a table and from a request alike."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as property_settings
from hypothesis import strategies as st

from corisk import QuestionsError, UserError
from pipelines.tables import TableSource
from schemas.records import RecordSchema
from tests.support.exports import ROWS, among, clinic
from tests.support.tables import checked_rows

LAB = np.random.default_rng(1).lognormal(1, 0.4, ROWS).round(2)


@pytest.mark.parametrize(
    ("cells", "seen"),
    [
        (["<0.01", ">20", "≥ 7.5", "3.2"], [0.00999999999999, 20.00000000002, 7.5, 3.2]),
        (["55%", "60 %", ">70%", "35%"], [55, 60, 70.00000000007, 35]),
        (["1:40", "1:160", "<1:20", "1:2560"], [40, 160, 19.99999999998, 2560]),
        (["72 kg", "80kg", "65.5 kg"], [72, 80, 65.5]),
        (["-", "trace", "1+", "2+"], [0, 1, 2, 3]),
        (["x", "", ""], [1, 0, 0]),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_a_notation_is_read_the_same_everywhere(draft, cells, seen):
    table = clinic().assign(test=np.resize(cells, ROWS))
    found = draft(table)
    schema = RecordSchema(found.definition, ["test"])
    scored = checked_rows(schema, TableSource(table))
    sent = [schema.check({"test": 3.2 if cell == "3.2" else cell}).inputs[0] for cell in cells]
    for values in (found.cohort.X["test"], scored.X["test"], sent):
        assert list(values)[: len(seen)] == seen
    assert scored.accepted.all()


def test_a_bound_with_a_decimal_comma_is_read_and_counted(draft):
    found = draft(clinic().assign(troponin=among([f"{x}".replace(".", ",") for x in LAB], "<0,5")))
    assert list(found.cohort.X["troponin"][:2]) == [0.4999999999995, LAB[1]]
    assert "troponin: 15 values read at a bound." in found.cohort.notes


def test_two_pressures_in_a_cell_become_two_fields(draft):
    table = clinic()
    table["BP"] = [f"{x:.0f}/{x - 50:.0f}" for x in table["pressure"]]
    found = draft(table)
    X, halves = found.cohort.X, ["BP systolic", "BP diastolic"]
    assert X[halves[0]].equals(X["pressure"])
    assert X[halves[1]].equals(X["pressure"] - 50)
    assert RecordSchema(found.definition, halves).check({"BP": "120/80"}).inputs == [120, 80]


def test_a_lone_number_among_pressures_is_no_diastolic_one(draft):
    X = draft(
        clinic().assign(BP=among([f"{120 + i % 40}/{60 + i % 23}" for i in range(ROWS)], 130))
    ).cohort.X
    assert (X["BP systolic"][0], X["BP diastolic"].isna().sum()) == (130, 15)


def test_each_column_may_give_a_marker_its_own_meaning(draft, questions):
    table = clinic().assign(troponin=among(LAB, "ND"), ldl=among(40 * LAB, "ND"))
    assert [each.columns for each in questions(table)] == [("troponin", "ldl")]
    X = draft(table, read_as={"ND": "missing", "troponin:nd": 0}).cohort.X
    assert (list(X["troponin"][:2]), X["ldl"].isna().sum()) == ([0, LAB[1]], 15)


def test_a_code_is_a_number_if_the_user_says_so(draft):
    table = clinic().assign(sick_days=among(np.resize(range(1, 31), ROWS), 88, 99))
    X = draft(table, read_as={"sick_days:88": 0}).cohort.X
    assert ((X["sick_days"] == 0).sum(), X["sick_days"].isna().sum()) == (8, 7)


def test_an_answer_that_fits_no_cell_is_refused(draft):
    with pytest.raises(UserError, match="No cell holds 'nd'"):
        draft(clinic(), read_as={"ND": 0})


def test_a_few_ranges_may_be_accepted_as_missing(draft, questions):
    table = clinic().assign(ef=among(np.resize(range(30, 70), ROWS), "50-55"))
    assert "keep=['ef']" in questions(table)[0]
    assert draft(table, keep="ef").cohort.X["ef"].isna().sum() == 15
    assert draft(table, read_as={"50-55": 52.5}).cohort.X["ef"].iloc[0] == 52.5


@pytest.mark.parametrize("marker", ["#NULL!", "#DIV/0!", ".a", "-1.79769313486232E+308", "pending"])
def test_a_marker_is_missing_and_its_row_is_scored(draft, marker):
    table = clinic().assign(
        ldl=among(LAB, marker), smoker=among(np.resize([0, 1, 1], ROWS), marker)
    )
    found = draft(table)
    assert (found.fields["ldl"], found.fields["smoker"]) == ("number", "flag")
    assert list(found.cohort.X.isna().sum()) == [0, 0, 15, 15]
    schema = RecordSchema(found.definition, ["age", "pressure", "ldl"])
    assert checked_rows(schema, TableSource(table)).accepted.all()


def test_the_zero_of_a_sas_export_is_zero(draft):
    found = draft(clinic().assign(smoker=np.resize([5.397605346934028e-79, 1], ROWS)))
    assert (found.fields["smoker"], found.cohort.X["smoker"].sum()) == ("flag", ROWS / 2)


def test_outliers_become_missing_zeros_stay_and_nothing_is_guessed(draft):
    table = clinic().assign(sex=np.resize([1, 2], ROWS))
    table.loc[:9, "pressure"], table.loc[20, "pressure"] = 0, 16020
    found = draft(table)
    pressure, fields = found.cohort.X["pressure"], found.definition.fields
    assert (len(pressure), pressure.isna().sum(), (pressure == 0).sum()) == (ROWS, 1, 10)
    assert RecordSchema(found.definition, ["pressure"]).check({"pressure": 0}).inputs == [0]
    assert not any(field.unit or field.role for field in fields.values())
    assert (fields["sex"].labels, fields["age"].range) == (("1", "2"), None)
    assert fields["pressure"].range[1] > 2 * clinic()["pressure"].max()


def test_a_number_too_large_to_hold_becomes_missing(draft):
    assert (
        draft(clinic().assign(ldl=among(LAB, "1e400", every=100))).cohort.X["ldl"].isna().sum() == 3
    )


def test_a_long_tail_is_real(draft):
    troponin = (3 * LAB).round()
    troponin[:8] = np.linspace(2_000, 20_000, 8).round()
    assert draft(clinic().assign(troponin=troponin)).cohort.X["troponin"].notna().all()


def test_one_patients_words_reach_no_definition_however_many_visits(draft):
    table = clinic().astype({"event": str}).assign(mrn=np.arange(ROWS) // 3, ldl=LAB.astype(str))
    table["remark"] = np.resize(["routine", "urgent"], ROWS)
    table.loc[:2, ["remark", "ldl"]] = table.loc[3:5, "event"] = "MARKER"
    found = draft(table)
    assert {"remark", "ldl"} <= found.fields.keys()
    assert "MARKER" not in found.path.read_text()


def test_columns_that_share_a_name_are_named_and_left_out(draft):
    table = (
        clinic().assign(E=LAB, e=LAB[::-1], copy=clinic()["age"]).rename(columns={"copy": "age"})
    )
    found = draft(table)
    assert (list(found.fields), list(found.left_out)) == (["age", "pressure"], ["E", "e"])
    assert set(draft(table, exclude="E").left_out.values()) == {"You excluded it."}


CELLS = [
    *("", "-", "NA", "x", "yes", "No", "ND", "not done", "trace", "1+", "++", "censored", "é\"'"),
    *("0", "1", "2", "9", "-1", "-9", "77", "999", "0.5", "1,5", "2020", "22000", "007"),
    *("<5", ">5", "55%", "3 kg", "1:40", "1:80", "120/80", "1/2", "50-55", "2024-01-31", ",5 %"),
]


@given(
    name=st.sampled_from(["x", "time", "site", "Patient ID", "date", "sex", "subject"]),
    # With more values, "Patient ID" is a key, and its few patients are rightly refused.
    cells=st.lists(st.sampled_from(CELLS), min_size=1, max_size=7),
    is_input=st.booleans(),
)
@property_settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_column_is_drafted_or_asked_about_and_never_crashes(draft, name, cells, is_input):
    table = clinic().assign(**{name: np.resize(cells, ROWS)})
    with suppress(QuestionsError):
        assert len(draft(table, keep=name if is_input else None).cohort) == ROWS


def test_marks_on_abnormal_results_are_ignored_but_units_are_not_taken_for_them(draft, questions):
    potassium = np.random.default_rng(0).normal(4.2, 0.4, ROWS).round(1)
    found = draft(clinic().assign(k=among(potassium, "5.9 H", "3.1 (L)", "6.4*")))
    assert list(found.cohort.X["k"][:41:20]) == [5.9, 3.1, 6.4]
    assert found.definition.fields["k"].read_text("6.1 H").number == 6.1
    for other_unit in ("2 h", "3 L"):
        [question] = questions(clinic().assign(x=among((700 * potassium).round(), other_unit)))
        assert "another unit" in question
