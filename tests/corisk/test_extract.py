import csv
import gzip
import io
import json
import random

import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.versions import register, stored_model
from corisk import QuestionsError, extract
from pipelines.extraction import shards
from pipelines.extraction.bulk import files

DAY = "2015-01-01"
COHORT = {"as_of": DAY, "event": "infarction-or-stroke"}
LOINC, SNOMED = "http://loinc.org", "http://snomed.info/sct"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
DIABETES, INFARCTION = "44054006", "22298006"

pytestmark = pytest.mark.usefixtures("settings")


def coded(system, code):
    return {"coding": [{"system": system, "code": code}]}


def about(who, kind, name, **parts):
    subject = {"reference": f"Patient/{who}"}
    return {"resourceType": kind, "id": f"{who}-{name}", "subject": subject, **parts}


def patient(who, **parts):
    known = {"id": who, "gender": "female", "birthDate": "1955-06-01"}
    return {"resourceType": "Patient", **known, **parts}


def result(who, value, day="2014-10-01", code="2093-3", system=LOINC, unit="mg/dL", **parts):
    parts |= {"code": coded(system, code), "valueQuantity": {"value": value, "unit": unit}}
    return about(who, "Observation", code + day, status="final", effectiveDateTime=day, **parts)


def condition(who, code, day="2010-01-01"):
    return about(who, "Condition", code, code=coded(SNOMED, code), onsetDateTime=day)


def visit(who, day, status="finished"):
    return about(who, "Encounter", day, status=status, period={"start": day})


def clinic():
    """Patient a has diabetes and takes a statin. Patient b has neither."""
    statin = {"medicationReference": {"reference": "Medication/m"}, "authoredOn": "2014-11-01"}
    done = {"code": coded(SNOMED, "430193006"), "performedDateTime": "2012-01-01"}
    return [
        *(patient("a"), result("a", 240), condition("a", DIABETES)),
        about("a", "MedicationRequest", "1", status="active", intent="order", **statin),
        {"resourceType": "Medication", "id": "m", "code": coded(RXNORM, "617310")},
        *(patient("b"), result("b", 180), result("b", 300, "2016-01-01")),
        about("b", "Procedure", "1", status="completed", **done),
    ]


def ndjson(resources):
    return "".join(json.dumps(each) + "\n" for each in resources).encode()


@pytest.fixture
def export(tmp_path):
    def write(resources=(), name="all.ndjson"):
        content = resources if isinstance(resources, bytes) else ndjson(resources)
        path = tmp_path / "export" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return tmp_path / "export"

    return write


def table(folder, **options):
    frame = extract(folder, **{"as_of": DAY, "progress": False} | options)
    return frame.set_index(frame.subject.str.removeprefix("Patient/"))


def assert_is_the_clinic(found):
    assert found.total_cholesterol.to_dict() == {"a": 240, "b": 180}
    assert list(found.diabetes) == list(found.lipid_medication) == ["yes", "no"]


def refusal(folder, *options):
    output = folder.with_name("out.csv")
    ran = corisk("extract", folder, "-o", output, *options)
    assert ran.status == 2
    assert {path.name for path in folder.parent.iterdir()} <= {"export", "home"}
    return ran.err


def test_the_table_is_private_recorded_and_has_the_sites_region(export, tmp_path, monkeypatch):
    monkeypatch.setenv("CORISK_REGION", "low")
    output = tmp_path / "out.csv"
    ran = corisk("extract", export(clinic()), "-o", output, "--as-of", DAY)
    first, _ = csv.DictReader(io.StringIO(output.read_text()))
    assert (first["subject"], first["age"], first["region"]) == ("Patient/a", "59", "low")
    assert (output.stat().st_mode & 0o777, "240" in ran.out + ran.err) == (0o600, False)
    [event] = corisk("audit", "events", "--json").json["events"]
    assert (event["action"], event["count"]) == ("table.extracted", 2)
    assert corisk("extract", export(clinic()), "--as-of", DAY).out == output.read_text()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a/b/part-1", gzip.compress),
        ("1.JSON", lambda text: b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n \r\n")),
        ("twice.jsonl", lambda text: (text * 2).rstrip()),
        ("uuid.ndjson", lambda text: text.replace(b'"Patient/', b'"urn:uuid:')),
        ("url.ndjson", lambda text: text.replace(b'"Patient/', b'"https://a.example/r4/Patient/')),
    ],
)
def test_files_are_read_as_tools_write_them(export, name, change, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 100)
    assert_is_the_clinic(table(export(change(ndjson(clinic())), name)))


def test_later_exports_update_delete_and_bring_back(export):
    def deletion(*urls):
        entries = [{"request": {"method": "DELETE", "url": url}} for url in urls]
        return [{"resourceType": "Bundle", "type": "transaction", "entry": entries}]

    stale = [result("b", 111), condition("b", DIABETES), patient("gone")]
    newest = result("a", 240, meta={"lastUpdated": "2020-01-01T08:00:00Z"})
    older = result("a", 222, meta={"lastUpdated": "2020-01-01T09:00:00+05:00"})
    export([*stale, newest], "001/old.ndjson")
    export([{"eventId": "kickoff", "eventDetail": {"exportUrl": "$export"}}], "001/log.ndjson")
    gone = deletion(f"Condition/b-{DIABETES}", f"Condition/a-{DIABETES}", "Patient/gone")
    export(gone, "002/deleted/Bundle.ndjson")
    export(b"{", "002/.metadata")
    folder = export([older if r["id"] == older["id"] else r for r in clinic()], "003/new.ndjson")
    (folder / "link.ndjson").symlink_to("001/old.ndjson")
    assert_is_the_clinic(table(folder))


def test_order_shards_and_a_cluster_change_nothing(export, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    resources = clinic()
    for number in range(40):
        who = f"p{number:02}"
        resources += [patient(who), result(who, 150 + number), result(who, 99, "2014-01-01")]
    expected = table(export(resources))
    assert list(expected.total_cholesterol[2:]) == list(range(150, 190))
    random.Random(0).shuffle(resources)
    monkeypatch.setattr("pipelines.extraction.bulk.reading._BATCH_ROWS", 7)
    monkeypatch.setattr(shards, "RUN_BYTES", 3000)
    monkeypatch.setattr(shards, "SHARD_BYTES", 5000)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        found = table(export(resources), dask_scheduler=cluster.scheduler_address)
        with cluster.get_client() as client:
            [ran] = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert ran > 1
    assert found.equals(expected)
    assert found.attrs == expected.attrs


def test_damage_is_named_and_never_quoted(export):
    whole = ndjson(clinic())
    said = refusal(export(whole + b'\n{"resourceType": "Patient", "name": "Quist\n'))
    assert "Line 11 of all.ndjson" in said
    assert "Quist" not in said
    assert "Line 2 of" in refusal(export(whole.replace(b"Observation", b"observation", 1)))
    assert "all.ndjson is cut short" in refusal(export(gzip.compress(whole)[:-6]))


def test_an_invalid_resource_leaves_only_its_patient_in_doubt(export):
    broken = condition("c", DIABETES, "last spring")
    folder = export([*clinic(), patient("c"), result("c", 200), broken])
    found = table(folder)
    assert list(found.diabetes) == ["yes", "no", "unsure"]
    assert "Condition.onsetDateTime is not valid" in found.notes["c"]
    cohort = table(folder, **COHORT, follow_until="2020-01-01")
    assert cohort.attrs["summary"].removed == {"chart not valid, so outcome unknown": 1}


def test_an_absent_type_is_asked_about_and_is_never_a_no(export):
    folder = export([each for each in clinic() if each["resourceType"] != "Condition"])
    with pytest.raises(QuestionsError, match="no Condition"):
        table(folder)
    found = table(folder, allow_incomplete=True)
    assert (list(found.diabetes), list(found.total_cholesterol)) == (
        ["unsure", "unsure"],
        [240, 180],
    )
    options = ("--as-of", DAY, "--event", "stroke", "--follow-until", "last-contact")
    assert "leave out `--event`" in refusal(folder, *options, "--allow-incomplete")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("error/1.ndjson", {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}),
        ("manifest.json", {"output": [], "outcome": [{"type": "OperationOutcome"}]}),
        ("manifest.json", {"output": [{"type": "Condition", "count": 2}]}),
        ("manifest.json", {"output": [], "request": "$export?_since=2020-01-01"}),
        ("log.ndjson", {"eventId": "download_request", "eventDetail": {"fileUrl": "1"}}),
        ("more.ndjson", condition("b", DIABETES) | {"subject": {"reference": "urn:uuid:1"}}),
        ("more.ndjson", condition("b", DIABETES) | {"subject": {"identifier": {"value": "b"}}}),
    ],
)
def test_an_export_that_lost_something_is_asked_about(export, name, content):
    export(clinic())
    folder = export([content], name)
    assert "`--allow-incomplete`" in refusal(folder)
    assert table(folder, allow_incomplete=True).diabetes["b"] == "unsure"


def test_lost_relatives_are_a_gap_and_lost_visits_a_note(export):
    father = {"status": "completed", "date": "2012", "relationship": coded("urn:role", "FTH")}
    folder = export([*clinic(), about("a", "FamilyMemberHistory", "1", **father)])
    export([{"output": [{"type": "Encounter", "count": 2}]}], "manifest.json")
    found = table(folder)
    assert found.family_history["a"] == "no"
    assert "lists 2 of Encounter, and the files hold 0" in str(found.attrs["summary"].notes)
    export([{"output": [{"type": "FamilyMemberHistory", "count": 2}]}], "manifest.json")
    assert "lists 2 of FamilyMemberHistory" in refusal(folder)
    assert table(folder, allow_incomplete=True).family_history["a"] == "unsure"


def test_each_rule_is_counted_and_follow_up_ends_at_the_first_end(export):
    folder = export(
        [
            *clinic(),
            *(condition("a", INFARCTION, "2017-01-01"), visit("a", "2019-01-01")),
            *(visit("b", "2018-01-01"), visit("b", "2019-01-01", "cancelled")),
            *(patient("died", deceasedDateTime="2016-01-01"), visit("died", "2014-01-01")),
            *(patient("dead", deceasedDateTime="2014-06-01"), visit("dead", "2014-01-01")),
            *(patient("earlier"), condition("earlier", INFARCTION)),
            *(patient("newcomer"), visit("newcomer", "2016-01-01")),
            *(patient("left"), visit("left", "2014-01-01")),
            result("stranger", 200),
        ]
    )
    with pytest.raises(QuestionsError, match="follow_until"):
        table(folder, **COHORT)
    found = table(folder, **COHORT, follow_until="last-contact")
    assert found[["status", "status_date", "years"]].T.to_dict("list") == {
        "a": ["event", "2017-01-01", 2.0014],
        "b": ["censored", "2018-01-01", 3.0007],
        "died": ["competing", "2016-01-01", 0.9993],
    }
    assert list(found.attrs["summary"].removed.values()) == [1] * 5
    fixed = table(folder, **COHORT, follow_until="2016-06-01").status_date
    assert (fixed["a"], fixed["left"], fixed["died"]) == ("2016-06-01", "2016-06-01", "2016-01-01")


def test_common_unread_codes_are_listed_and_a_value_set_reads_them(export, tmp_path, monkeypatch):
    resources = [*clinic(), result("a", 1, "2014-12-01", unit="ask Dr Quist")]
    for who in map(str, range(11)):
        resources += [patient(who), result(who, 210, code="CHOL", system="urn:lab")]
    folder = export(resources)
    summary = table(folder).attrs["summary"]
    assert summary.unread == [("Observation", "urn:lab", "CHOL", 11)]
    assert (summary.fields["total_cholesterol"], "Quist" in str(summary)) == ((1, 1), False)
    (sets := tmp_path / "sets").mkdir()
    expansion = {"contains": [{"system": "urn:lab", "code": "CHOL"}]}
    value_set = {"resourceType": "ValueSet", "expansion": expansion}
    (sets / "total_cholesterol.json").write_text(json.dumps(value_set))
    monkeypatch.setenv("CORISK_VALUE_SETS", str(sets))
    assert table(folder).total_cholesterol["7"] == 210


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--as-of", "01/02/2015"], "takes a date"),
        (["--as-of", "2999-01-01"], "later than today"),
        (["--event", "stroke"], "needs a past day"),
        (["--event", "gout", "--as-of", DAY], "is one of"),
        (["--follow-until", DAY], "needs `--event`"),
        (["--event", "stroke", "--as-of", DAY, "--follow-until", DAY], "must be later"),
    ],
)
def test_options_that_make_no_sense_are_refused(export, options, said):
    assert said in refusal(export(clinic()), *options)


def test_the_public_sample_is_scored_with_no_map(shared_data, tmp_path):
    if not (sample := shared_data / "populations" / "bulk-synthea100").is_dir():
        pytest.skip("needs the Synthea bulk sample")
    found = table(sample, as_of="2020-05-01", output=tmp_path / "out.csv")
    assert (len(found), found.total_cholesterol.count()) == (100, 57)
    assert corisk("register", "pooled-cohort").status == 0
    scored = corisk("score", "pooled-cohort", tmp_path / "out.csv", "--set", "race=white")
    assert sum(bool(row["probability"]) for row in csv.DictReader(io.StringIO(scored.out))) > 25


def test_angina_keeps_a_patient_from_framingham_as_it_does_in_a_bundle(export, settings, tmp_path):
    found = table(export([*clinic(), condition("b", "429559004")]), output=tmp_path / "out.csv")
    assert list(found.known_coronary_disease) == ["no", "no"]
    register(settings, stored_model(features=("age", "sex", "total_cholesterol")))
    scored = corisk("score", "framingham", tmp_path / "out.csv")
    first, second = (row["error"] for row in csv.DictReader(io.StringIO(scored.out)))
    assert (first, "known_coronary_disease" in second) == ("", True)


def test_merged_patients_and_unread_files_are_mentioned(export):
    link = [{"type": "replaced-by", "other": {"reference": "Patient/a"}}]
    export(b"PK", "more.zip")
    export([about("a", "Goal", "1")], "goals.ndjson")
    notes = " ".join(table(export([*clinic(), patient("old", link=link)])).attrs["summary"].notes)
    assert "replaced by another (1)" in notes
    assert "any field: Goal." in notes
    assert "not read (1): more.zip" in notes
