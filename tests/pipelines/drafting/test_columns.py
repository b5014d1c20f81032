"""What is made of all the columns of a table together."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import corisk
from pipelines.synthetic import generate, write
from pipelines.tables import CheckedTable, TableSource
from schemas.records import RecordSchema
from tests.support.exports import ROWS, among, clinic


@pytest.mark.parametrize("layout", ["durations", "dates", "ages", "intervals"])
def test_later_events_are_left_out_unless_kept(draft, layout):
    patients = generate(1000)
    table, options = write(patients, layout)
    until, days = np.random.default_rng(1).exponential(9000, 1000).round(), patients.seen["days"]
    stopped = np.minimum(until, days)
    as_date = patients.at_entry["entered"] + pd.to_timedelta(stopped, "D")
    later = {"pci": until < days, "v1": as_date if layout == "dates" else stopped // 7}
    table = table.merge(patients.at_entry[["id"]].assign(**later))
    found = draft(table, site="hospital", **options)
    assert "goes with v1" in found.left_out["pci"]
    inputs = {"deprivation", "age", "sex", "smoker", "sbp", "chol", "hdl"}
    assert found.fields.keys() - {"age_at_entry"} == inputs
    assert "pci" in draft(table, site="hospital", keep="pci", **options).fields


def test_questions_of_one_kind_are_merged(questions):
    lab, wards = among(clinic()["pressure"], "ND"), np.resize(["A", "B"], ROWS)
    asked = questions(clinic().assign(a=lab, b=lab, hospital=wards, centre=wards))
    assert [(each.kind, each.columns) for each in asked] == [
        ("site", ("hospital", "centre")),
        ("word", ("a", "b")),
    ]


def test_a_unit_is_suggested_or_assumed_only_where_the_values_are_ordinary(draft, questions):
    pounds = np.random.default_rng(0).normal(165, 30, ROWS).round()
    table = clinic().assign(Weight=pounds, sbp=clinic()["pressure"] / 10)
    assert draft(table).suggested_map == {"age": "age:years", "weight": "Weight:lb"}
    [question] = questions(table, map={"weight": "Weight"})
    assert "Weight:lb" in question
    assert draft(table, map={"weight": "Weight:kg"}).definition.fields["Weight"].unit == "kg"


def test_one_site_s_code_for_a_test_not_done_is_no_shared_patient(draft):
    rng, table = np.random.default_rng(0), clinic(900)
    is_south = np.arange(900) < 220
    table = table.assign(
        pressure=table["pressure"].round(-1),
        chol=np.where(is_south & (np.arange(900) > 30), 0, rng.normal(240, 50, 900).round()),
        event=np.where(is_south, rng.random(900) < 0.97, table["event"]).astype(int),
        hospital=np.where(is_south, "South", "North"),
    )
    assert draft(table, site="hospital").definition.group is None


def test_a_fault_in_a_field_that_the_model_does_not_take_refuses_no_row(draft):
    definition, table = draft(clinic()).definition, clinic().astype(object)
    table.loc[:4, "pressure"] = "see report"
    for features, refused in ((["age"], 0), (["age", "pressure"], 5)):
        checked = CheckedTable(RecordSchema(definition, features), TableSource(table))
        [batch] = checked
        assert np.sum(batch.refusals != "") == refused


def cells_of(path, **options):
    table = TableSource(path, **options).open(["x"])
    return table.whole().columns[0].to_pylist()


@pytest.mark.parametrize("version", [114, 117])
def test_an_old_stata_file_s_encoding_is_asked_for(tmp_path, version):
    path, label = tmp_path / "t.dta", "да".encode("cp1251").decode("latin-1")
    labels = {"x": {1: label}}
    pd.DataFrame({"x": [1]}).to_stata(path, write_index=False, version=version, value_labels=labels)
    with pytest.raises(corisk.QuestionsError, match="encoding="):
        cells_of(path)
    assert cells_of(path, encoding="cp1251") == ["да"]


def test_a_stata_float_and_spss_text_are_read_as_typed(tmp_path):
    pd.DataFrame({"x": np.float32([5.2])}).to_stata(tmp_path / "t.dta", write_index=False)
    assert cells_of(tmp_path / "t.dta") == ["5.2"]
    table, labels = pd.DataFrame({"x": ["m", ""], "y": 1}), {"x": {"m": "Male"}}
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels=labels)
    assert cells_of(tmp_path / "t.sav") == ["Male", ""]
