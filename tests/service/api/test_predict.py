import io
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from scipy.special import logit

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.patients import records
from benchmarks.testbed.versions import probability, stored_model
from scoring.mlflow_store import mlflow, tracking_uri

PREDICT = "/v1/models/framingham/predict"
PATIENT = records()[0]


def broken_rules(reply):
    assert reply.status_code == 422, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    return {(error["field"], error["rule"]) for error in reply.json()["errors"]}


@pytest.mark.parametrize("version", [1, 2], ids=["additive", "forest"])
def test_the_explanation_adds_up_with_one_part_for_each_field(server, version):
    for record in records(rows=10):
        reply = server.predict(record, version=version).json()
        sizes = [part["contribution"] for part in reply["explanation"]["contributions"]]
        total = logit(reply["explanation"]["baseline"]) + sum(sizes)
        assert total == pytest.approx(logit(reply["probability"]), abs=1e-4)
        assert sizes == sorted(sizes, key=abs, reverse=True)
        assert len(sizes) == 8
        assert reply["version"] == version
        assert reply["interval"][0] <= reply["probability"] <= reply["interval"][1]
        assert reply["prediction"] == (reply["probability"] >= reply["threshold"])


def test_values_come_back_readable_and_with_their_own_field(server):
    record = PATIENT | {"male": 1, "age": 61, "diabetes": 0, "education": 4, "totChol": None}
    reply = server.predict(record | {"subject": "bed 7"}).json()
    parts = {part["feature"]: part for part in reply["explanation"]["contributions"]}
    values = {name: parts[name]["value"] for name in ("sex", "age", "diabetes", "education")}
    assert values == {"sex": "male", "age": 61, "diabetes": False, "education": "degree"}
    assert parts["age"]["unit"] == "years"
    assert parts["total_cholesterol"]["value"] is None
    assert parts["total_cholesterol"]["contribution"] == 0
    assert (reply["imputed"], reply["subject"]) == (["total_cholesterol"], "bed 7")


def test_every_route_and_form_gives_one_probability(server, tmp_path, monkeypatch):
    patients = records(rows=20)
    patients[3]["totChol"] = None
    single = [server.predict(record).json()["probability"] for record in patients]
    assert single == [probability(stored_model(), record) for record in patients]

    shuffled = [dict(random.Random(0).sample(list(p.items()), len(p))) for p in patients]
    as_floats = [{k: v if v is None else float(v) for k, v in p.items()} for p in patients]
    for written in (shuffled, as_floats):
        results = server.post(f"{PREDICT}/batch", json={"records": written}).json()["results"]
        assert [result["probability"] for result in results] == pytest.approx(single, abs=1e-12)

    monkeypatch.setenv("CORISK_HOME", str(server.settings.home))
    frame = pd.DataFrame(patients).convert_dtypes()
    frame.to_csv(tmp_path / "in.csv", index=False)
    scored = pd.read_csv(io.StringIO(corisk("score", "framingham", tmp_path / "in.csv").out))
    assert list(scored["probability"]) == pytest.approx(single, abs=1e-12)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(server.settings))
    loaded = mlflow.pyfunc.load_model("models:/framingham@champion")
    assert list(loaded.predict(frame[frame.columns[::-1]])) == pytest.approx(single, abs=1e-12)


def test_concurrent_callers_each_get_their_own_answer(server):
    asked = [(record, 1 + i % 2, i % 3 > 0) for i, record in enumerate(records(rows=150))]
    models = {1: stored_model(), 2: stored_model(model="random-forest")}
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda a: server.predict(a[0], version=a[1], explain=a[2]).json(), asked)
    for (record, version, explain), reply in zip(asked, replies, strict=True):
        assert reply["probability"] == pytest.approx(probability(models[version], record))
        assert ("explanation" in reply) == explain
        if explain:
            alone = server.predict(record, version=version).json()
            assert reply["explanation"] == alone["explanation"]


@pytest.mark.parametrize(
    ("change", "field", "rule"),
    [
        ({"age": True}, "age", "type"),
        ({"age": "60"}, "age", "type"),
        ({"age": None}, "age", "not_null"),
        ({"age": 80}, "age", "population"),
        ({"age": 10**400}, "age", "type"),
        ({"male": None}, "sex", "not_null"),
        ({"male": True}, "sex", "category"),
        ({"male": [1]}, "sex", "category"),
        ({"sex": "male"}, "sex", "repeated"),
        ({"glucose": -1}, "glucose", "range"),
        ({"known_coronary_disease": True}, "known_coronary_disease", "population"),
        ({"subject": 7}, "subject", "type"),
        ({"totChol": None, "sysBP": None, "diabetes": None}, "", "too_many_missing"),
    ],
)
def test_a_broken_rule_is_named(server, change, field, rule):
    assert broken_rules(server.predict(PATIENT | change)) == {(field, rule)}


def test_refusals_give_the_remedy(server):
    absent = {name: value for name, value in PATIENT.items() if name != "sysBP"}
    assert broken_rules(server.predict(absent)) == {("systolic_bp", "required")}
    assert "'systolic_bp'" in server.predict(absent | {"sysbp_": 120}).json()["detail"]
    assert "mmol/L" in server.predict(PATIENT | {"totChol": 5.2}).json()["detail"]


def test_a_value_beyond_the_training_range_is_held_and_said(server):
    high, higher = (server.predict(PATIENT | {"sysBP": value}).json() for value in (300, 310))
    assert high["probability"] == higher["probability"]
    assert "systolic_bp is beyond the training range and was held to" in high["warnings"][0]


@pytest.mark.parametrize(
    "body",
    [
        *(
            json.dumps(PATIENT | {"age": "?"}).replace('"?"', x)
            for x in ("NaN", "1e999", "-Infinity")
        ),
        json.dumps(PATIENT)[:-1],
        json.dumps(PATIENT)[:-1] + ', "age": 50}',
        json.dumps(PATIENT | {"subject": "\ud800"}),
        json.dumps(PATIENT).encode("utf-16"),
        "[" * 5000,
        "[]",
        "null",
        "",
    ],
    ids=lambda body: repr(body[-12:]),
)
@pytest.mark.parametrize("route", ["", "/batch"])
def test_broken_bodies_are_refused(server, body, route):
    assert server.post(PREDICT + route, content=body).status_code == 422


@pytest.mark.parametrize(
    ("end", "said"),
    [
        (',\n{"age": 50, "age": 51}]}', "At line 2 column 19, the body repeats a key"),
        (',\n{"age": NaN}]}', "At line 2 column 9, the body is not UTF-8 JSON"),
        (',\n{"subject": "\\ud800"}]}', "At line 2 column 20, the body is not UTF-8 JSON"),
        (",\n" + "[" * 300 + "]" * 301 + "}", "nested more than 200 deep"),
        (",\n" + "[" * 9000 + "]" * 9001 + "}", "nested more than 200 deep"),
        ('],\n"records": []}', "At line 2 column 11, the body repeats a key"),
        ('], "explain": false}', "and no more"),
    ],
    ids=range(7),
)
def test_a_fault_late_in_a_batchs_json_refuses_it_whole(server, end, said):
    counted = 'corisk_predictions_total{model="framingham",version="1"}'
    server.predict(PATIENT)
    before, start = server.metric(counted), json.dumps({"records": [PATIENT] * 300})[:-2]
    reply = server.post(f"{PREDICT}/batch", content=start + end)
    assert reply.status_code == 422
    assert said in reply.json()["detail"]
    assert server.metric(counted) == before > 0


def test_a_bad_record_spoils_no_other_in_a_long_batch(server):
    batch = [{"age": i} if i % 7 == 0 else r for i, r in enumerate(records(rows=600))]
    results = server.post(f"{PREDICT}/batch", json={"records": batch}).json()["results"]
    for i, (record, result) in enumerate(zip(batch, results, strict=True)):
        if i % 7:
            assert result["probability"] == pytest.approx(probability(stored_model(), record))
        else:
            assert result["error"]["status"] == 422
    assert server.post(f"{PREDICT}/batch", json={"records": []}).json() == {"results": []}


@pytest.mark.parametrize(
    ("query", "status"),
    [("version=9", 404), ("version=0", 422), ("version=", 422), ("verison=2", 422)],
)
def test_the_champion_never_stands_in_for_a_pinned_version(server, query, status):
    assert server.post(f"{PREDICT}?{query}", json=PATIENT).status_code == status


def test_each_listed_model_answers_its_own_example(server):
    listed = server.get("/v1/models").json()["models"]
    assert len(listed) == 4
    for model in listed:
        assert list(model["example"]) == model["inputs"]
        assert server.predict(model["example"], model["name"]).json()["version"] == model["version"]
    assert server.predict(PATIENT, "absent").status_code == 404


def test_a_patients_value_is_in_no_error_log_or_metric(server):
    marker = 7391.4628
    replies = [
        server.predict(PATIENT | {"sysBP": marker}),
        server.predict(PATIENT | {"male": str(marker), "subject": f"{marker}\n"}),
        server.post(PREDICT, content=f'{{"age": {marker}x}}'),
        server.post(f"{PREDICT}?age={marker}", json=PATIENT),
        server.get(f"/v1/predictions/{marker}"),
        server.get(f"/v1/models/framingham?version={marker}"),
        server.get(f"/{marker}"),
    ]
    assert all(reply.is_client_error for reply in replies)
    last = server.predict(PATIENT | {"subject": str(marker)}).headers["x-request-id"]
    server.process.wait_until(lambda: last in server.process.log)
    seen = [*(reply.text for reply in replies), server.get("/metrics").text, server.process.log]
    assert not [text for text in seen if str(marker) in text or server.key in text]
    assert all(json.loads(line)["event"] for line in server.process.log.splitlines())
