# ruff: noqa: E501
import gzip
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
import sqlalchemy as sql

import corisk
from benchmarks.testbed.postgres import postgres_server
from schemas.errors import UserError
from schemas.fields import DOUBT


def entry(prefix, day, more=""):
    return f"person_id,{prefix}_concept_id,{day},{prefix}_source_concept_id,{prefix}_source_value{more}\n"


RESULT = ",value_as_number,value_as_concept_id,unit_concept_id,unit_source_value"
TABLES = {
    "concept": "concept_id,concept_name,vocabulary_id,concept_code,concept_class_id\n"
    "1,Systolic,LOINC,8480-6,\n2,mmHg,UCUM,mm[Hg],\n3,Smoker,SNOMED,77176002,\n"
    "4,Diabetes,SNOMED,73211009,\n5,Brand,RxNorm,999999999,\n6,lisinopril,RxNorm,29046,Ingredient\n"
    "7,Myocardial infarction,SNOMED,22298006,\n8,Gestational diabetes,SNOMED,99999999,\n"
    "9,Narrow disorder,SNOMED,88888888,\n1340204,History of event,OMOP Extension,OMOP1,\n",
    "concept_ancestor": "ancestor_concept_id,descendant_concept_id\n6,5\n4,8\n4,9\n",
    "person": "person_id,gender_concept_id,year_of_birth\n"
    + "".join(f"{n},8507,1960\n" for n in range(1, 6)),
    "observation_period": "person_id,observation_period_start_date,observation_period_end_date\n"
    + "".join(f"{n},2010-01-01,2020-01-01\n" for n in range(1, 6)),
    "death": entry("cause", "death_date") + "2,7,2017-01-01,0,\n",
    "measurement": entry("measurement", "measurement_date", RESULT + ",operator_concept_id")
    + "1,1,2014-06-01,0,,140,,2,,\n1,1,2015-06-01,0,,180,,2,,\n2,1,2014-06-01,0,,90,,2,,4171756\n",
    "observation": entry("observation", "observation_date", RESULT)
    + "1,3,2014-06-01,0,,,,,\n5,1340204,2014-06-01,0,,,7,,\n",
    "condition_occurrence": entry("condition", "condition_start_date", ",condition_status_concept_id")
    + "1,9,2012-01-01,0,,\n2,4,2012-01-01,0,,32899\n3,8,2012-01-01,0,,\n4,0,2012-01-01,0,diabetes,\n",
    "procedure_occurrence": entry("procedure", "procedure_date") + "1,0,2012-01-01,0,suture\n",
    "drug_exposure": entry("drug", "drug_exposure_start_date", ",drug_exposure_end_date")
    + "1,5,2014-12-01,0,,2015-02-01\n2,5,2014-10-01,0,,2014-12-01\n"
    "3,5,2013-01-01,0,,2013-03-01\n4,5,2014-06-01,0,,2014-06-01\n",
}  # fmt: skip


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "omop").mkdir()
    for name, text in TABLES.items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def extract(source, **options):
    return corisk.extract(str(source), as_of="2015-01-01", progress=False, **options)


def test_copying_the_tables_shows_progress(folder, capsys):
    corisk.extract(str(folder), progress=True)
    assert "Copying entries" in capsys.readouterr().err


def test_rows_become_values_and_doubts(folder):
    table = extract(folder)
    assert table.systolic_bp[:2].tolist() == [140, DOUBT]
    assert table.current_smoker[0] == "yes"
    assert table.diabetes[:4].tolist() == ["yes", DOUBT, "no", DOUBT]
    assert table.bp_medication[:4].tolist() == ["yes", DOUBT, "no", DOUBT]


def test_a_cause_of_death_is_an_event_and_a_history_removes_the_patient(folder):
    table = extract(folder, event="infarction")
    assert table.status.tolist() == ["censored", "event", "censored", "censored"]


def test_the_summary_says_that_periods_stand_in_for_the_last_contact(folder):
    table = extract(folder, event="infarction", follow_until="last-contact")
    assert table.status_date[0] == "2020-01-01"
    notes = str(table.attrs["summary"])
    assert "in place of the last contact" in notes
    assert "overstate" not in notes


def test_race_a_smoking_answer_and_the_period_that_holds_the_day(folder):
    added = {
        "concept": "10,Tobacco smoking status,LOINC,72166-2,\n11,Former smoker,LOINC,LA15920-4,\n",
        "observation": "3,10,2014-06-01,0,,,11,,\n",
        "observation_period": "1,2020-01-02,2021-01-01\n3,2020-06-01,2024-01-01\n",
    }
    for name, rows in added.items():
        (folder / f"{name}.csv").write_text(TABLES[name] + rows)
    (folder / "death.csv").write_text(entry("cause", "death_date"))
    pd.read_csv(folder / "person.csv").assign(race_concept_id=[8516, 8527, 0, 0, 0]).to_csv(
        folder / "person.csv", index=False
    )
    table = extract(folder, event="infarction")
    assert table.race.fillna("").tolist() == ["black", "other", "", ""]
    assert (table.current_smoker[2], table.former_smoker[2]) == ("no", "yes")
    assert table.status_date[[0, 2]].tolist() == ["2021-01-01", "2020-01-01"]
    assert "nobody is known to be dead" in str(table.attrs["summary"])


def test_files_as_athena_writes_them_give_the_same_table(folder):
    expected = extract(folder)
    for name, text in TABLES.items():
        (folder / f"{name}.csv").unlink()
        header, *rows = text.replace(",", "\t").replace("-01-01", "0101").splitlines()
        for number, part in enumerate((rows[:1], rows[1:])):
            saved = "\r\n".join([header.upper(), *part, ""]).encode("utf-8-sig")
            (folder / f"{name.upper()}_{number}.csv.gz").write_bytes(gzip.compress(saved))
    pd.testing.assert_frame_equal(extract(folder), expected)


def test_a_bad_cell_is_named_and_not_quoted(folder):
    (folder / "death.csv").write_text(TABLES["death"].replace("2017-01-01", "1/2/2017"))
    with pytest.raises(UserError, match=r"row 1 of death, death_date must be a date[^/]*$"):
        extract(folder)


def test_an_absent_table_stops_the_run(folder):
    (folder / "drug_exposure.csv").unlink()
    with pytest.raises(UserError, match="no table drug_exposure"):
        extract(folder)


KILLED_WHILE_STAGED = """
import os, signal, sys
import corisk
from pipelines.extraction.omop import reading

def die(*_):
    print([name for _, _, names in os.walk(os.environ["TMPDIR"]) for name in names], flush=True)
    os.killpg(0, signal.SIGKILL)

reading.define_terms = die
corisk.extract(sys.argv[1], progress=False)
"""


def test_a_killed_run_leaves_no_staged_rows(folder, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    # This waits for the output to close, and so for every process that the run started.
    run = subprocess.run(
        [sys.executable, "-c", KILLED_WHILE_STAGED, folder],
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        start_new_session=True,
        check=False,
    )
    assert (run.returncode, b"staged.duckdb" in run.stdout) == (-signal.SIGKILL, True)
    assert list(scratch.iterdir()) == []


def test_postgresql_is_read_with_select_alone(folder):
    with postgres_server() as server:
        engine = sql.create_engine(server.url(), poolclass=sql.NullPool)
        with engine.begin() as db:
            db.exec_driver_sql("CREATE SCHEMA cdm; CREATE SCHEMA vocab")
            for name in TABLES:
                schema = "vocab" if name.startswith("concept") else "cdm"
                pd.read_csv(folder / f"{name}.csv").to_sql(name, db, schema=schema, index=False)
            db.exec_driver_sql(
                "CREATE ROLE reader LOGIN PASSWORD 'hush'; GRANT USAGE ON SCHEMA cdm, vocab TO reader;"
                "GRANT SELECT ON ALL TABLES IN SCHEMA cdm, vocab TO reader;"
                "ALTER ROLE reader SET default_transaction_read_only = on"
            )
        url = f"postgresql+psycopg://reader:hush@127.0.0.1:{server.port}/postgres"
        url += "?schema=cdm&vocabulary_schema=vocab"
        pd.testing.assert_frame_equal(extract(url), extract(folder))
        with pytest.raises(UserError, match="cannot be opened") as refusal:
            extract(url.replace("hush", "hushed"))
        assert "hush" not in str(refusal.value)


def test_the_public_sample(shared_data):
    sample = shared_data / "populations" / "omop-synthea27nj"
    if not sample.is_dir():
        pytest.skip("needs the Synthea27Nj sample")
    table = extract(sample)
    assert table.systolic_bp.notna().sum() > 10
    assert "concept_ancestor is absent or empty" in str(table.attrs["summary"])
