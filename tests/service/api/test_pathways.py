"""An assessment is served, stored, retried and erased as a prediction is."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.server import serving
from benchmarks.testbed.versions import new_home, register
from schemas.errors import NotFoundError, UnavailableError
from scoring.storage.changes import RegistryEditor
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry
from service.ehr.examples import example_bundle
from service.models import Models
from service.store import audit
from service.store.database import open_database

ASSESS = "/v1/pathways/esc-lipids/assess"
PATIENT = dict.fromkeys(
    (
        "diabetes",
        "known_cardiovascular_disease",
        "chronic_kidney_disease",
        "familial_hypercholesterolaemia",
        "pregnant",
        "lipid_medication",
    ),
    False,
)
PATIENT |= {"diastolic_bp": 80, "egfr": 90, "uacr": 8}
PATIENT |= {"age": 62, "sex": "male", "current_smoker": True, "region": "low"}
PATIENT |= {"systolic_bp": 150, "total_cholesterol": 230, "hdl": 45}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    settings = new_home(tmp_path_factory.mktemp("pathways"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORISK_HOME", str(settings.home))
        assert corisk("register", "esc-lipids").status == 0
    registry = RegistryEditor(settings)
    assert register(settings, registry.fetch("esc-lipids", 1)) == 2
    return settings


@pytest.fixture(scope="module")
def server(home):
    with serving(home) as started:
        yield started


def assess(server, record, **more):
    return server.post(ASSESS, json=record, **more).raise_for_status().json()


def stored(database, subject):
    return list(audit.search(database, subject=subject))


def test_pathways_and_models_are_listed_apart(server):
    [listed] = server.get("/v1/pathways").json()["pathways"]
    assert (listed["name"], listed["equations"]["score2"]) == ("esc-lipids", 1)
    assert server.versions() == listed["equations"]
    assert server.get("/v1/pathways/esc-lipids?version=2").json()["version"] == 2
    assert server.predict(PATIENT, "esc-lipids").status_code == 404
    assert server.post("/v1/pathways/score2/assess", json=PATIENT).status_code == 404


def test_an_assessment_and_its_risk_each_have_a_record(server):
    reply = assess(server, PATIENT | {"subject": "both"})
    own, risk = (server.get(f"/v1/predictions/{it['id']}").json() for it in (reply, reply["risk"]))
    assert (own["model"], own["result"]) == ("esc-lipids", reply)
    assert own["record"] == PATIENT | {"subject": "both"}
    assert (risk["model"], risk["result"]) == ("score2", reply["risk"])
    assert (risk["channel"], risk["based_on"], risk["subject"]) == ("pathway", reply["id"], "both")
    again = server.predict(risk["record"], "score2").json()
    assert again["probability"] == reply["risk"]["probability"]


def test_the_query_picks_the_version_and_the_explanation(server):
    assert "explanation" in assess(server, PATIENT)["risk"]
    reply = assess(server, PATIENT, params={"version": 2, "explain": False})
    assert (reply["version"], reply["risk"]["version"]) == (2, 1)
    assert "explanation" not in reply["risk"]


def test_an_outcome_is_shared_and_counts_for_the_equation(server, monkeypatch):
    monkeypatch.setenv("CORISK_HOME", str(server.settings.home))

    def monitored():
        return corisk("monitor", "score2", "--json").json

    before, reply = monitored(), assess(server, PATIENT | {"subject": "followed"})
    ids = reply["id"], reply["risk"]["id"]
    for key, outcome in zip(ids, (False, True), strict=True):
        posted = server.post(f"/v1/predictions/{key}/outcome", json={"outcome": outcome})
        assert posted.json()["id"] == key
        assert [server.get(f"/v1/predictions/{it}").json()["outcome"] for it in ids] == [
            outcome
        ] * 2
    assert monitored()["predictions"] == before["predictions"] + 1
    assert "count with their equations" in corisk("monitor", "esc-lipids").out


def test_an_assessment_without_a_risk_is_stored_and_takes_no_outcome(server, database):
    reply = assess(server, {"age": 25, "sex": "male", "subject": "young"})
    assert reply["risk"] is None
    assert [each.id for each in stored(database, "young")] == [reply["id"]]
    posted = server.post(f"/v1/predictions/{reply['id']}/outcome", json={"outcome": True})
    assert (posted.status_code, "gave no risk" in posted.text) == (422, True)


def test_a_batch_answers_in_order(server, database):
    records = [PATIENT | {"age": age, "subject": "batch"} for age in (75, 500, 25, 55)]
    old, bad, young, middle = server.post(f"{ASSESS}/batch", json={"records": records}).json()[
        "results"
    ]
    assert bad["error"]["errors"][0]["field"] == "age"
    assert (old["risk"]["model"], young["risk"], middle["risk"]["model"]) == (
        "score2-op",
        None,
        "score2",
    )
    ids = [each["id"] for each in (old, old["risk"], young, middle, middle["risk"])]
    assert [each.id for each in stored(database, "batch")] == ids


@pytest.mark.parametrize("end", ["", "/batch"])
def test_a_retry_is_stored_once_and_an_erasure_takes_everything(server, database, end):
    record, key = PATIENT | {"subject": f"retried{end}"}, {"Idempotency-Key": f"once{end}"}
    body = {"records": [record]} if end else record
    first, second = (server.post(ASSESS + end, json=body, headers=key).text for _ in range(2))
    assert first == second
    assert [each.model for each in stored(database, record["subject"])] == ["esc-lipids", "score2"]
    assert audit.erase(database, [record["subject"]]).total() == 2
    assert server.post(ASSESS + end, json=body, headers=key).text != first


def test_the_documented_example_is_answered_and_is_no_patient(server):
    document = server.get("/openapi.json").json()
    body = document["paths"][ASSESS]["post"]["requestBody"]["content"]["application/json"]
    reply, schemas = assess(server, body["example"]), document["components"]["schemas"]
    assert reply.keys() <= schemas["Assessment"]["properties"].keys()
    assert body["example"].keys() <= schemas["esc-lipids-record"]["properties"].keys()
    assert server.get(f"/v1/predictions/{reply['risk']['id']}").json()["purpose"] == "example"


def test_a_pathway_follows_its_equations(home, tmp_path):
    source = Registry(home)
    settings = new_home(tmp_path, *(source.fetch(name, 1) for name in source.entries()))
    registry = RegistryEditor(settings)
    newer = register(settings, source.fetch("esc-lipids", 1))

    def risks(models):
        asyncio.run(models.refresh())
        found = (asyncio.run(models.pathway("esc-lipids", version)) for version in (None, newer))
        return [each.equations["score2"].version for each in found if each.assessor]

    with open_database(settings) as database:
        models = Models(settings, database)
        assert risks(models) == [1, 1]
        assert risks(Models(settings, database)) == [1, 1]  # from the cache
        registry.promote("score2", register(settings, source.fetch("score2", 1)))
        assert risks(models) == [2, 2]
        registry.client.delete_registered_model_alias("score2", "champion")
        with pytest.raises(UnavailableError, match="needs score2 in service"):
            risks(models)
        assert "score2 in service. Promote each that is withdrawn" in models.refusals["esc-lipids"]
        registry.client.set_registered_model_alias("score2", "champion", "2")
        assert risks(models) == [2, 2]
        with pytest.raises(NotFoundError):
            asyncio.run(models.get("esc-lipids"))

        card = source.fetch("esc-lipids", 1).card.model_dump_json().replace('"score2"', '"absent"')
        unbound = StoredModel.parse(source.fetch("esc-lipids", 1).graph, card.encode())
        version = register(settings, unbound)
        registry.client.set_registered_model_alias("esc-lipids", "champion", str(version))
        assert (risks(models), registry.in_service("esc-lipids")) == ([2, 2], 1)
        assert "needs absent in service" in models.refusals["esc-lipids"]
        registry.promote("esc-lipids", version)  # with no check
        assert (risks(models), models.pathways["esc-lipids"].version) == ([2, 2], 1)
        assert "Version 3 is refused" in models.refusals["esc-lipids"]
        models.close()


def test_a_table_of_outcomes_only_adds_news(server, monkeypatch, tmp_path):
    monkeypatch.setenv("CORISK_HOME", str(server.settings.home))
    day, file = datetime.now(UTC).date(), tmp_path / "outcomes.csv"
    replies = {name: assess(server, PATIENT | {"subject": name}) for name in ("t1", "t2", "t3")}
    assess(server, PATIENT | {"subject": "t4", "lipid_medication": True})

    def take(*rows, name="esc-lipids"):
        file.write_text("\n".join(["subject,status,status_date", *rows]))
        return corisk("outcomes", name, file)

    def stored(name):
        ids = replies[name]["id"], replies[name]["risk"]["id"]
        records = (server.get(f"/v1/predictions/{key}").json() for key in ids)
        [both] = {(each["outcome"], each.get("competing", False)) for each in records}
        return both

    rows = [f"t1,event,{day}", f"t2,censored,{day}", f"t3,event,{day - timedelta(2)}"]
    rows += [f"t4,event,{day}", f"nobody,event,{day}"]
    for bad in (f"t5,dead,{day}", f"t5,event,{day + timedelta(9)}", f"t1,censored,{day}"):
        assert "Row 7" in take(*rows, bad).err
    assert stored("t1") == (None, False)
    first, second = take(*rows).out, take(*rows).out
    assert "4 with a prediction, 1 without" in first
    assert "2 changed, 0 already" in first
    assert "0 changed, 2 already" in second
    assert "1: the outcome is dated before" in first
    assert "1: the assessment gave no risk" in first
    assert corisk("audit", "events").out.count("outcomes.taken") == 1
    assert list(map(stored, replies)) == [(True, False), (False, False), (None, False)]
    assert "1 changed" in take(f"t1,censored,{day}", f"t2,competing,{day}", name="score2").out
    assert (stored("t1"), stored("t2")) == ((True, False), (False, True))

    other = {"Authorization": f"Bearer {corisk('keys', 'add', 'other').out.split()[-1]}"}
    body = PATIENT | {"subject": "t3"}
    server.process.wait_until(lambda: server.post(ASSESS, json=body, headers=other).is_success)
    assert "--caller key:" in take(f"t3,event,{day}").err
    assert "1 changed" in corisk("outcomes", "esc-lipids", file, "--caller", "key:other").out
    assert stored("t3") == (None, False)


def test_an_extracted_subject_is_the_one_that_its_bundle_stored(server, monkeypatch, tmp_path):
    monkeypatch.setenv("CORISK_HOME", str(server.settings.home))
    bundle = json.loads(json.dumps(example_bundle()).replace("corisk-example", "exported"))
    assert server.post("/v1/pathways/esc-lipids/fhir", json=bundle).is_success
    lines = (json.dumps(entry["resource"]) for entry in bundle["entry"])
    (tmp_path / "all.ndjson").write_text("\n".join(lines))
    day, file = datetime.now(UTC).date(), tmp_path / "followed.csv"
    dates = ("--as-of", day - timedelta(1), "--follow-until", day, "--allow-incomplete")
    assert corisk("extract", tmp_path, "-o", file, "--event", "infarction", *dates).status == 0
    assert "1 with a prediction, 0 without" in corisk("outcomes", "esc-lipids", file).out
