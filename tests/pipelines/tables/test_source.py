"""DataFrames, mapped columns and set values get the rules that a plain file gets."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import corisk
from pipelines.tables import CheckedTable, TableSource
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.records import RecordSchema
from schemas.text.findings import Finding
from tests.support.exports import visits

STANDARD = {"age": "age", "gender": "sex", "chol": "total_cholesterol", "diabetes": "diabetes"}
DEFINITION = Definition(
    name="own",
    title="Own",
    outcome={"label": "An event"},
    fields={name: {"standard": standard} for name, standard in STANDARD.items()}
    | {"marker": {"type": "number", "label": "Marker"}},
)
SCHEMA = RecordSchema(DEFINITION, list(DEFINITION.fields))
FRAME = pd.DataFrame(
    {
        "age": [50, 61, 72],
        "gender": ["F", "M", "M"],
        "chol": [193.35, np.nan, 232.02],
        "diabetes": [True, False, False],
        "marker": [1.005, 2.0, 0.1 + 0.2],
    }
)
SEEN = FRAME.assign(gender=[0, 1, 1]).to_numpy(float)


def checked(frame, **options):
    """What the model sees, the batch, and the notes."""
    table = CheckedTable(SCHEMA, TableSource(frame, **options))
    [batch] = table
    return np.column_stack([batch.columns[name] for name in SCHEMA.features]), batch, table.notes


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype("category"),
        FRAME.astype(object),
        FRAME.astype({"chol": "float32", "age": pd.SparseDtype(int)}),
        FRAME.assign(chol=["193,35", None, Decimal("232.02")], diabetes=["yes", 0, False]),
        FRAME.set_axis([7, 7, "a"]),
        FRAME.set_index(["age", "gender"]),
        FRAME.set_index("age", drop=False),
        pd.concat([FRAME, FRAME["age"], pd.DataFrame({0: [[1], {}, b"\xff"]})], axis=1),
        FRAME.assign(seen=pd.date_range("2024", periods=3, tz="UTC"), band=pd.cut(FRAME["age"], 2)),
    ],
    ids=range(12),
)
def test_any_kind_of_frame_gives_the_same_values(frame):
    seen, batch, _ = checked(frame)
    np.testing.assert_array_equal(seen, SEEN)
    assert not batch.refusals.any()


@given(number=st.floats(-1e30, 1e30).filter(lambda x: abs(x) > 1e-70))
def test_a_float_is_read_exactly(number):
    assert checked(FRAME.assign(marker=number))[0][0, -1] == number


def test_an_empty_or_bad_row_keeps_its_place_and_spoils_no_other():
    frame = FRAME.reindex([0, 9, 1, 2])
    frame.loc[1, "marker"] = np.inf
    seen, batch, _ = checked(frame)
    assert list(batch.refusals != "") == [False, True, True, False]
    np.testing.assert_array_equal(seen[[0, 3]], SEEN[[0, 2]])


def test_a_frame_in_another_unit_is_refused_whole():
    with pytest.raises(UserError, match=r"'chol' fails in 2 of 3 rows.*mmol/L"):
        checked(FRAME.assign(chol=FRAME["chol"] / 38.67))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME[:0], "no rows"),
        (FRAME.to_numpy(), "DataFrame or a file's path"),
        (pd.concat([FRAME, FRAME["age"] + 1], axis=1), "both stand for 'age'"),
    ],
    ids=range(3),
)
def test_what_is_no_usable_table_is_refused(data, message):
    with pytest.raises(UserError, match=message):
        checked(data)


def test_a_named_index_is_a_key_and_the_digest_follows_the_cells(settings):
    frame = visits().set_axis(pd.Index(np.arange(480) // 6, name="mrn"))
    found = corisk.init("own", frame, target="event")
    assert (found.definition.group, found.definition.source.path) == ("mrn", None)
    assert found.cohort.sha256 == TableSource(frame.convert_dtypes()).sha256()
    assert found.cohort.sha256 != TableSource(frame[1:]).sha256()


def test_mapped_columns_are_converted_and_set_values_fill_every_row():
    frame = pd.DataFrame(
        {"months": 12 * FRAME["age"], "male": [0, 1, 1], "TC: fasting": ["5", "", ">6"]}
    )
    mapping = {"age": "months:months", "sex": "male", "total_cholesterol": "TC: fasting:mmol/l"}
    constants = {"diabetes": "no", "marker": "2.5", "region": "low"}
    seen, batch, notes = checked(frame, mapping=mapping, constants=constants)
    np.testing.assert_allclose(seen, np.column_stack([SEEN[:, :3], [0] * 3, [2.5] * 3]))
    assert list(batch.warnings[Finding("bound", "chol")]) == [False, False, True]
    assert notes == ["Not used, since own has no such field: region."]


def test_a_mapping_may_name_a_plain_field_and_explain_codes():
    frame = FRAME.assign(gender=[2, 1, 1]).rename(columns={"marker": "M"})
    seen, *_ = checked(frame, mapping={"marker": "m", "gender": "gender:1=male,2=F"})
    np.testing.assert_array_equal(seen, SEEN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mapping": {"sex": "age"}}, "CODE=female"),
        ({"mapping": {"sex": "gender:1=boy"}}, "labels female, male"),
        ({"mapping": {"chol": "marker"}}, "'marker:mmol/L'"),
        ({"mapping": {"marker": "chol:mg/dL"}}, "states no unit"),
        ({"mapping": {"agee": "age"}}, "nearest is 'age'"),
        ({"constants": {"age": 500}}, "Not a possible value"),
        ({"constants": {"age": "old"}}, "Send a number"),
        ({"constants": {"sex": "M"}, "mapping": {"gender": "gender"}}, "not both"),
        ({"sheet": "North"}, "no workbook"),
    ],
    ids=range(9),
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        checked(FRAME, **options)
