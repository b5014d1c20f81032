"""CDS Hooks calls without prefetch, answered from sekmet-fhir."""

import json
import subprocess

import pytest

from benchmarks.testbed.charts import (
    VALUES,
    condition,
    hook_call,
    measured,
    medicine,
    usual_chart,
)
from benchmarks.testbed.pathways import compiled
from benchmarks.testbed.server import CORISK, environment_of, serving
from benchmarks.testbed.versions import new_home, stored_model
from pipelines.graphs.equations import load_equation
from service.ehr.hooks.queries import PAGE_SIZE
from service.store.database import open_database
from tests.support.browser import Visitor
from tests.support.sekmet import sekmet_server


@pytest.fixture(scope="module")
def sekmet(tmp_path_factory):
    """Its patient's Conditions fill more than a page."""
    person, *others = usual_chart()
    others += [measured("2085-9", 45, "mg/dL"), measured("98979-8", 90, "mL/min")]
    others += [measured("18262-6", 150, "mg/dL"), measured("18262-6", 60, "mg/dL", 300)]
    others += [condition({"text": "Sprain"})] * (PAGE_SIZE + 1)
    others += [medicine(None, intent="order", medicationReference={"reference": "Medication/m"})]
    product = {"resourceType": "Medication", "id": "m", "code": {"text": "Atorvastatin"}}
    with sekmet_server(tmp_path_factory.mktemp("sekmet")) as server:
        server.load([person, product, *(it | {"id": f"r{n}"} for n, it in enumerate(others))])
        assert "next" in [it["relation"] for it in search(server).json()["link"]]
        yield server


def search(sekmet):
    return sekmet.get("Condition", params={"patient": "p1", "_count": PAGE_SIZE})


@pytest.fixture(scope="module")
def service(tmp_path_factory, sekmet):
    equations = map(load_equation, ("score2", "score2-op", "score2-diabetes"))
    versions = stored_model("framingham-office"), *equations, compiled("esc-lipids").stored
    with serving(
        new_home(tmp_path_factory.mktemp("home"), *versions),
        region="moderate",
        cds_models="framingham-office,esc-lipids",
        cds_fhir_servers=sekmet.base_url,
        cds_fetch_seconds=60,
    ) as server:
        server.wait_until_ready()
        yield server


def card_of(service, sekmet, name):
    access = {"fhirServer": str(sekmet.base_url), "fhirAuthorization": {"access_token": "token"}}
    reply = service.post(f"/cds-services/{name}", json=hook_call() | access | {"prefetch": {}})
    assert reply.status_code == 200, reply.text
    assert not service.process.events("chart not fetched whole")
    [card] = reply.json()["cards"]
    return card


def test_a_model_reads_every_page(service, sekmet):
    def risk(**changes):
        return f"{service.predict(VALUES | changes, 'framingham-office').json()['probability']:.1%}"

    assert risk() in card_of(service, sekmet, "framingham-office")["summary"]
    [later] = (it["url"] for it in search(sekmet).json()["link"] if it["relation"] == "next")
    last = sekmet.get(later).json()["entry"][-1]["resource"]
    sekmet.load([condition("44054006", id=last["id"])])
    try:
        assert "44054006" not in search(sekmet).text
        assert risk(diabetes=True) in card_of(service, sekmet, "framingham-office")["summary"]
    finally:
        sekmet.load([condition(last["code"], id=last["id"])])


def test_a_pathway_answers_and_its_feedback_is_counted(service, sekmet):
    card = card_of(service, sekmet, "esc-lipids")
    record = service.get(f"/v1/predictions/{card['uuid']}").json()["record"]
    assert (record["ldl"], record["lipid_medication"]) == (150, True)
    item = {"card": card["uuid"], "outcome": "accepted", "outcomeTimestamp": "2026-01-01T09:00:00Z"}
    service.post("/cds-services/esc-lipids/feedback", json={"feedback": [item]})
    command = [*CORISK, "monitor", "esc-lipids", "--json"]
    shown = json.loads(subprocess.check_output(command, env=environment_of(service.settings)))
    assert shown["feedback"] == {"cards": 1, "accepted": 1, "overridden": 0, "reasons": {}}
    with Visitor(base_url=service.url) as visitor, open_database(service.settings) as database:
        assert visitor.get("/pathways/esc-lipids/monitoring").status_code == 303
        visitor.join(database, "reader")
        assert "/pathways/esc-lipids/monitoring" in visitor.get("/pathways/esc-lipids").text
        page = visitor.get("/pathways/esc-lipids/monitoring").text
    assert "Feedback on 1 CDS Hooks card" in page
    assert "/models/score2/monitoring" in page
