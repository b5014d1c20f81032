"""Every format and layout gives the table that was meant, or is named for what it is."""

import bz2
import csv
import gzip
import io
import pickle
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

import corisk
from pipelines.tables import TableSource
from pipelines.tables.formats import grid, lines
from schemas.errors import QuestionsError, UserError
from schemas.records import RecordSchema
from tests.support.exports import ROWS, clinic
from tests.support.tables import checked_rows

HEADER, FIRST = ["age", "sbp", "event"], ["65", "120.5", "1"]
ROWS_BELOW = [[65, 120.5, 1], [70, 131, 0]]
TABLE = pd.DataFrame(ROWS_BELOW, columns=HEADER)


def read(path, content=None, **options):
    """The header, the rows, and the notes."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = TableSource(path, **options).open(["event"])
    cells = table.whole()
    assert not cells.ragged.any()
    rows = zip(*(column.to_pylist() for column in cells.columns), strict=True)
    return list(table.header), list(map(list, rows)), table.notes


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def _write_xls(table, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("patients")
    for (row, column), value in np.ndenumerate(np.array([HEADER, *ROWS_BELOW], dtype=object)):
        sheet.write(row, column, value)
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.sav", pyreadstat.write_sav),
        ("t.dta", pyreadstat.write_dta),
        ("t.xpt", pyreadstat.write_xport),
        ("t.xls", _write_xls),
        ("t.csv.gz", lambda table, path: table.to_csv(path, index=False, float_format="%g")),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_format_is_read_and_damage_to_it_never_crashes(tmp_path, name, write):
    write(TABLE, path := tmp_path / name)
    assert read(path)[:2] == (HEADER, [FIRST, ["70", "131", "0"]])
    content = path.read_bytes()
    for share in (0.1, 0.5, 0.9):
        with suppress(UserError):
            read(path, content[: int(share * len(content))])


def test_value_labels_are_used_and_declared_missing_codes_are_missing(settings, tmp_path):
    table = clinic().assign(sex=np.resize([1, 2], ROWS), smoker=np.resize([1, 2, 2, 8], ROWS))
    table.loc[:4, "pressure"], table.loc[5:9, "age"] = 150.5, 98
    labels = {
        "sex": {1: "Male", 2: "Female"},
        "smoker": {1: "No", 2: "Yes", 8: "Refused"},
        "event": {0: "Alive", 1: "Dead"},
        "age": {98: "98 or older"},
    }
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(
        table, path, variable_value_labels=labels, missing_ranges={"pressure": [150.5]}
    )
    found = corisk.init("own", path, target="event")
    X, definition = found.cohort.X, found.definition
    assert (definition.fields["sex"].labels, definition.outcome.positive) == (
        ("Female", "Male"),
        ("Dead", 1),
    )
    assert (list(X["smoker"][:3]), list(X.isna().sum())) == ([0, 1, 1], [0, 5, 0, ROWS // 4])

    coded = table.assign(smoker=table["smoker"].replace(8, None))
    rows = checked_rows(RecordSchema(definition, ["sex"]), TableSource(coded))
    np.testing.assert_array_equal(rows.X[["sex", "smoker"]], X[["sex", "smoker"]])

    # A definition that knows only the codes still reads the labelled file.
    plain = corisk.init("plain", table, target="event").definition
    rows = checked_rows(RecordSchema(plain, ["sex"]), TableSource(path))
    np.testing.assert_array_equal(rows.X["sex"], table["sex"] - 1)
    np.testing.assert_array_equal(rows.outcome, table["event"])


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("t.arff", "% heart\n@RELATION heart\n@attribute age numeric", "Weka ARFF"),
        ("t.json", '[{"event": 1}]', "JSON array"),
        ("t.xls", "<html><table>", "HTML page"),
        ("t.xml", '<?xml version="1.0"?>', "XML"),
        ("t.rds", gzip.compress(b"X\n\x00\x00\x00\x03"), "R data file"),
        ("t.pkl", pickle.dumps([1]), "pickle"),
        ("t.csv.bz2", bz2.compress(b"a,event\n1,0"), "bzip2"),
        ("t.db", b"SQLite format 3\x00", "SQLite"),
        ("t.csv", b"PK\x03\x04", "a workbook"),
        ("t.csv", b"$FL2@(#) IBM", "SPSS"),
        ("t.sav.gz", gzip.compress(b"$FL2@(#) IBM"), "unpack it"),
        ("t.bin", bytes(range(256)), "no text at all"),
    ],
    ids=range(12),
)
def test_any_other_format_is_named(tmp_path, name, content, named):
    with pytest.raises(UserError, match=named):
        read(tmp_path / name, content)


@pytest.mark.parametrize(
    ("content", "extra"),
    [
        ("age,sbp,event;;;\n65,120.5,1;;;\n70,131,0;;;\n", []),
        ("age;sbp;event,,\n65;120.5;1,,\n70;131;0,,\n", []),
        ("age,sbp,event\n65,120.5,1,\n70,131,0,\n", []),
        ("sep=;\nage;sbp;event\n65;120.5;1\n70;131;0\n", []),
        ("Ward 3, May;;\nage;sbp;event\n65;120.5;1\n70;131;0\n", []),
        ('"age"\t"sbp"\t"event"\n"1"\t65\t120.5\t1\n"2"\t70\t131\t0\n', ["1"]),
        ('"age" "sbp" "event"\n"a b" 65 120.5 1\n"c" 70 131 0\n', ["a b"]),
        ("Vitals,,event\nage,sbp,\n65,120.5,1\n70,131,0\n", []),
        ("Vitals,Vitals,event\nage,sbp,\n65,120.5,1\n70,131,0\n", []),
        ("age,Visit,\n,sbp,event\n65,120.5,1\n70,131,0\n", []),
    ],
    ids=range(10),
)
def test_a_layout_gives_the_same_table(tmp_path, content, extra):
    header, rows, _ = read(tmp_path / "t.csv", content)
    assert (header, rows[0]) == ([""] * len(extra) + HEADER, extra + FIRST)


@given(
    rows=st.lists(st.lists(st.text('a1,"\n é', max_size=2), min_size=2, max_size=2), min_size=1),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_lines_are_split_as_the_csv_module_splits_them_wherever_a_part_ends(rows, quoting):
    csv.writer(text := io.StringIO(newline=""), quoting=quoting).writerows(rows)
    written = io.StringIO(text.getvalue(), newline="").readlines()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "rows_in_a_part", lambda _: 2)
        parts = list(lines.split_lines(iter(written), ",", grid.Header(["a", "b"])))
    found = [
        [cell.as_py() for cell in row] for part in parts for row in zip(*part.columns, strict=True)
    ]
    assert found == list(csv.reader(written, skipinitialspace=True))
    assert [number for part in parts for number in part.rows] == [*range(1, len(rows) + 1)]


def test_names_that_repeat_under_two_titles_take_their_titles(tmp_path):
    header, *_ = read(tmp_path / "t.csv", "Rest,,Peak,,event\nsbp,hr,sbp,ST,\n120,70,180,1,0\n")
    assert header == ["Rest sbp", "hr", "Peak sbp", "ST", "event"]


def test_decimal_commas_between_commas_are_not_taken_for_row_names(tmp_path):
    (tmp_path / "t.csv").write_text("id,bmi,event\n1,26,5,1\n2,31,2,0\n")
    table = TableSource(tmp_path / "t.csv").open(["event"])
    assert table.whole().ragged.all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("65,120,1\n70,131,0\n", "no header"),
        ("age:sbp:event\n65:120:1\n", "read as 'age:sbp:event'"),
    ],
)
def test_a_missing_column_shows_what_was_read_but_no_patient(settings, tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(UserError, match=message) as refused:
        corisk.init("own", tmp_path / "t.csv", target="event")
    assert "120" not in str(refused.value)


def test_merged_cells_fill_their_rows_and_titles(tmp_path):
    rows = [[], [None, "id", "Vitals", None, "event"], [None, None, "age", "sbp"]]
    rows += [[None, 7, 65, 120.5, 1], [None, None, 66, None, 1], [None, None, 70, 131, 0]]
    path = workbook(tmp_path / "t.xlsx", ["B2:B3", "C2:D2", "E2:E3", "B4:B5"], patients=rows)
    header, rows, _ = read(path)
    assert (header, rows) == (
        ["id", *HEADER],
        [["7", *FIRST], ["7", "66", "", "1"], ["", "70", "131", "0"]],
    )


def test_several_plausible_sheets_are_asked_about(tmp_path):
    other = [[*HEADER, "comment"], [1, 2, 0, "x"]]
    path = workbook(tmp_path / "t.xlsx", North=[HEADER, *ROWS_BELOW], South=other)
    with pytest.raises(QuestionsError, match=r"'North' \(2 rows\), 'South' \(1 row\).*sheet="):
        read(path)
    assert read(path, sheet="south")[1] == [["1", "2", "0", "x"]]
    with pytest.raises(UserError, match="choose from 'North', 'South'"):
        read(path, sheet="East")


def test_a_code_book_is_not_plausible_but_is_named(tmp_path):
    book = [["Variable", "Meaning"], ["age", "Years"], ["event", "Death"], ["sbp", "mmHg"]]
    _, rows, notes = read(workbook(tmp_path / "t.xlsx", Codes=book, Data=[HEADER, *ROWS_BELOW]))
    assert (rows[0], notes) == (FIRST, ["Read the sheet 'Data', and not 'Codes'."])


@pytest.mark.parametrize("part", [b"abcdef", b"PAR1\x15\x04"], ids=["text", "page"])
def test_damage_inside_a_parquet_file_is_named(tmp_path, part):
    whole = TABLE.assign(note="abcdef").to_parquet(compression=None)
    damaged = whole.replace(part, part[:4] + b"\xff\xff")
    assert damaged != whole
    with pytest.raises(UserError, match=r"t\.parquet is damaged"):
        read(tmp_path / "t.parquet", damaged)


def test_a_zip_archive_that_points_before_its_start_is_named_as_damaged(tmp_path):
    TABLE.to_csv(path := tmp_path / "t.csv.zip", index=False)
    whole = path.read_bytes()
    # The last record gives the place of the list of members.
    with pytest.raises(UserError, match=r"t\.csv\.zip is damaged"):
        read(path, whole[:-6] + b"\xff\xff\x00\x00" + whole[-2:])
