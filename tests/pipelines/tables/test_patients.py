"""A file as people really save it reads as a clean one does, or says why not."""

import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.testbed.patients import generate
from pipelines.tables import TableSource, limits
from schemas.catalogue import load_definition
from schemas.errors import UserError
from schemas.records import RecordSchema
from scoring.storage.settings import Settings
from tests.support.tables import checked_rows

DEFINITION = load_definition("framingham", Settings().datasets_dir)
SCHEMA = RecordSchema(DEFINITION, list(DEFINITION.fields))
TABLE = generate(rows=12).astype({"glucose": "Int64"})
TABLE.loc[2, "glucose"] = None
EXPECTED = TABLE.astype(float).assign(education=TABLE["education"] - 1).to_numpy()
CLEAN = TABLE.to_csv(index=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return checked_rows(SCHEMA, TableSource(path, **options))


def assert_read_cleanly(patients):
    assert patients.accepted.all(), patients.refusals
    np.testing.assert_array_equal(np.column_stack([patients.X, patients.outcome]), EXPECTED)


@st.composite
def as_people_save_it(draw):
    delimiter = draw(st.sampled_from(",;\t|"))
    mark = draw(st.sampled_from(".,"))
    no_and_yes = draw(st.sampled_from([("0", "1"), ("no", "Yes"), ("N", "Y"), ("FALSE", "TRUE")]))
    missing = draw(st.sampled_from(["", "NA", "?", "n/a", "#N/A"]))
    case = draw(st.sampled_from([str, str.upper, str.lower]))
    padding = draw(st.sampled_from(["", " ", "\u00a0"]))
    cells = TABLE.astype("string").fillna(missing).map(lambda cell: cell.replace(".", mark))
    for flag in ("diabetes", "prevalentHyp", "TenYearCHD"):
        cells[flag] = [no_and_yes[value] for value in TABLE[flag]]
    cells = cells.assign(remark='seen; "well", Müller')
    cells = cells[draw(st.permutations(list(cells)))]
    rows = [[case(name) for name in cells], *cells.to_numpy().tolist()]
    rows = [[cell + padding for cell in row] for row in rows]
    empty = draw(st.sampled_from([[], [""] * cells.shape[1]]))
    for place in draw(st.lists(st.integers(0, len(rows)), max_size=3)):
        rows.insert(place, empty)
    title = draw(st.sampled_from([[], [["Clinic export"], empty]]))
    text = io.StringIO(newline="")
    csv.writer(
        text,
        delimiter=delimiter,
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    ).writerows(title + rows)
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


@given(content=as_people_save_it())
def test_any_way_of_saving_gives_the_same_patients(folder, content):
    assert_read_cleanly(read(folder / "saved.csv", content))


@given(place=st.integers(0, len(CLEAN)), junk=st.binary(max_size=4), lost=st.integers(0, 3))
def test_damage_spoils_no_distant_row_and_never_crashes(folder, place, junk, lost):
    content = CLEAN.encode()
    try:
        patients = read(folder / "damaged.csv", content[:place] + junk + content[place + lost :])
    except UserError:
        return
    intact = {tuple(row) for row in np.nan_to_num(EXPECTED[:, :-1])}
    assert sum(tuple(row) in intact for row in patients.X.fillna(0).to_numpy()) >= len(TABLE) - 2


def _zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/table.csv", CLEAN)
        archive.writestr("__MACOSX/export/._table.csv", "twin")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xlsx", lambda path: TABLE.to_excel(path, startrow=2, startcol=1, index=False)),
        ("t.parquet", TABLE.to_parquet),
        ("t.jsonl", lambda path: TABLE.to_json(path, orient="records", lines=True)),
        ("t.tsv", lambda path: TABLE.to_csv(path, sep="\t")),
        ("t.csv.zip", _zipped),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_every_format_gives_the_same_patients(tmp_path, name, write):
    write(tmp_path / name)
    assert_read_cleanly(read(tmp_path / name))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_never_guessed(tmp_path, encoding):
    content = TABLE.assign(remark="Müller").to_csv(index=False).encode(encoding)
    with pytest.raises(UserError, match=f"encoding='{encoding}'"):
        read(tmp_path / "t.csv", content)
    assert_read_cleanly(read(tmp_path / "t.csv", encoding=encoding))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "t.csv",
            TABLE.round().astype("Int64").assign(BMI="25.125").to_csv(sep=";"),
            "Row 2.*'BMI'",
        ),
        ("t.csv", TABLE.assign(systolic_bp=120).to_csv(), "both stand for 'systolic_bp'"),
        ("t.csv", TABLE.drop(columns="age").to_csv(), "no column for 'age'"),
        ("t.csv", TABLE.assign(male=TABLE["male"] + 1).to_csv(), "'male' fails in"),
        ("t.csv", CLEAN + '"1,2\n3,4', "Row 14 has a quotation mark"),
        ("t.csv", "", "holds no table"),
        ("t.xlsx", CLEAN, "not what its ending says"),
        ("t.jsonl", "[1]", "Row 1"),
    ],
    ids=range(8),
)
def test_an_unclear_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path / name, content)


def test_a_row_with_a_shifted_cell_is_refused_alone(tmp_path):
    lines = CLEAN.splitlines()
    lines[3] = lines[3].replace(".", ",", 1)
    assert list(np.flatnonzero(~read(tmp_path / "t.csv", "\n".join(lines)).accepted)) == [2]


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(UserError, match="more than 10 "):
        read(tmp_path / "t.csv", CLEAN)


def test_identical_rows_share_a_group_and_none_is_dropped(tmp_path):
    groups = read(
        tmp_path / "t.csv", pd.concat([TABLE, TABLE[:2]]).to_csv(index=False)
    ).patients.patient
    assert list(groups) == [*range(12), 0, 1]
