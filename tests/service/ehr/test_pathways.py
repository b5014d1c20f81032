"""A pathway answers from a chart, through both adapters."""

import json

import pytest
from fhir.resources.R4B.riskassessment import RiskAssessment
from msgspec.structs import replace

from benchmarks.testbed.charts import (
    bundle,
    condition,
    days_ago,
    hook_call,
    measured,
    medicine,
    patient,
    procedure,
    usual_chart,
)
from benchmarks.testbed.pathways import assess, compiled
from service.ehr.advice import state_figure

ROUTE, SERVICE = "/v1/pathways/esc-lipids/fhir", "/cds-services/esc-lipids"
HDL, EGFR = measured("2085-9", 45, "mg/dL"), measured("98979-8", 90, "mL/min")
INFARCT, STATIN = condition("22298006"), medicine("Atorvastatin")


def ldl(value):
    return measured("18262-6", value, "mg/dL")


def call(results=(), conditions=(), medicines=(), procedures=(), **changes):
    _, *observations, hypertension = usual_chart()
    prefetch = {
        "results": bundle([*observations, HDL, EGFR, *results]),
        "conditions": bundle([hypertension, *conditions]),
        "medications": bundle(medicines),
        "procedures": bundle(procedures),
    }
    return hook_call(**prefetch | changes)


def card_for(site, body):
    reply = site.post(SERVICE, json=body)
    assert reply.status_code == 200, reply.text
    [card] = reply.json()["cards"]
    return card


def assessed(site, *added):
    reply = site.post(ROUTE, json=bundle([*usual_chart(), HDL, EGFR, medicine("Ramipril"), *added]))
    assert reply.status_code == 200, reply.text
    RiskAssessment.model_validate_json(reply.content)
    found = reply.json()
    parts = {each.pop("url").split(":")[-1]: each.popitem()[1] for each in found["extension"]}
    return found, parts, " ".join(note["text"] for note in found["note"])


def test_a_bundle_gives_the_category_advice_goal_and_risk(site):
    found, parts, notes = assessed(site, measured("2571-8", 150, "mg/dL"))
    record = {"age": 60, "sex": "male", "current_smoker": True, "systolic_bp": 150}
    risk = site.predict(record | {"total_cholesterol": 240, "hdl": 45}, "score2").json()
    assert found["prediction"][0]["probabilityDecimal"] == pytest.approx(100 * risk["probability"])
    assert (parts["advice"], parts["category"], parts["ldl-goal"]["value"]) == ("treat", "high", 70)
    assert found["mitigation"].startswith("ESC/EAS 2025")
    assert "derived as Sampson" in notes


@pytest.mark.parametrize(
    ("added", "needed", "reason"),
    [
        ([ldl(5000)], "ldl", "is not possible"),
        ([ldl(150), medicine("Simvastatin", "on-hold")], "lipid_medication", "is being taken"),
        ([ldl(150), procedure("265764009")], "dialysis", "A Procedure suggests it"),
    ],
)
def test_what_a_chart_does_not_settle_is_needed(site, added, needed, reason):
    found, parts, notes = assessed(site, *added)
    assert (found["status"], parts["advice"]) == ("preliminary", "incomplete")
    assert (parts["needs"], reason in notes) == (needed, True)


@pytest.mark.parametrize(
    ("body", "indicator", "said"),
    [
        (call([ldl(150)]), "warning", "Offer treatment"),
        (call([ldl(60)]), "info", "No drug"),
        (call([ldl(45)], [INFARCT], [STATIN]), "info", "Treated, at goal"),
        (call([ldl(120)], [INFARCT], [STATIN]), "warning", "Treated, above goal"),
        (call(), "info", "Check LDL"),
        (call([ldl(150)], procedures=[procedure("265764009")]), "info", "Check On dialysis"),
        (call([ldl(150)], [condition("77386006")]), "info", "Not covered"),
    ],
)
def test_a_cards_urgency_follows_the_advice(site, body, indicator, said):
    card = card_for(site, body)
    assert card["summary"].startswith("ESC/EAS 2025")
    assert said in card["summary"]
    assert card["indicator"] == indicator


def test_what_was_not_prefetched_is_fetched_or_refused(site, records):
    body = call([ldl(45)], [INFARCT], medications=...)
    assert site.post(SERVICE, json=body).status_code == 412
    records.listed.reset([*usual_chart(), STATIN])
    body |= {"fhirServer": records.listed.url, "fhirAuthorization": {"access_token": "token"}}
    assert "Treated, at goal" in card_for(site, body)["summary"]


def test_a_pathway_is_discovered_and_takes_feedback(site):
    service = site.get("/cds-services").json()["services"][-1]
    assert {"medications", "procedures", "loinc-18262-6"} <= service["prefetch"].keys()
    uuid = card_for(site, call([ldl(150)]))["uuid"]
    item = {"card": uuid, "outcome": "accepted", "outcomeTimestamp": "2026-01-01T09:00:00Z"}
    assert site.post(f"{SERVICE}/feedback", json={"feedback": [item]}).json() == {"unstored": []}


@pytest.mark.parametrize("service", [SERVICE, "/cds-services/framingham-office"])
@pytest.mark.parametrize("patient_id", ["p1", "e_" + "Xy." * 30])
def test_the_stored_subject_is_the_one_that_extract_writes(site, service, patient_id):
    body = json.loads(json.dumps(call([ldl(150)])).replace('p1"', f'{patient_id}"'))
    [card] = site.post(service, json=body).json()["cards"]
    assert site.get(f"/v1/predictions/{card['uuid']}").json()["subject"] == f"Patient/{patient_id}"


def test_a_child_gets_no_card_and_a_bad_passed_value_is_refused(site):
    child = call(patient=patient(birthDate=days_ago(3000)))
    assert site.post(SERVICE, json=child).json() == {"cards": []}
    faulty = call() | {"extension": {"org.corisk.values": {"ldl": -1}}}
    assert site.post(SERVICE, json=faulty).status_code == 422


@pytest.mark.parametrize("years", [41, 50, 60, 68])
def test_a_models_card_agrees_with_its_band(site, years):
    body = call(patient=patient(birthDate=days_ago(years * 366)))
    [card] = site.post("/cds-services/score2", json=body).json()["cards"]
    is_high = "high, ESC" in card["summary"]
    assert (card["indicator"] == "warning") == ("at or above" in card["summary"]) == is_high


def test_a_models_card_names_what_was_not_checked(site):
    body = call(conditions=[condition({"text": "CKD"})])
    body["extension"] = {"org.corisk.values": {"chronic_kidney_disease": None}}
    [card] = site.post("/cds-services/score2", json=body).json()["cards"]
    assert "does not hold with them: Chronic kidney disease" in card["detail"]


def test_type_1_diabetes_is_outside_score2_diabetes(site):
    chart = bundle([*usual_chart(), HDL, EGFR, condition("46635009")])
    issues = site.post("/v1/models/score2-diabetes/fhir", json=chart).json()["issue"]
    assert "business-rule" in [issue["code"] for issue in issues]


def test_a_charts_type_2_does_not_undo_a_type_1_that_was_passed(site):
    diabetes = condition("44054006", onsetDateTime=days_ago(3700))
    body = call([measured("59261-8", 53, "mmol/mol")], [diabetes])
    assert site.post("/cds-services/score2-diabetes", json=body).json()["cards"]
    body["extension"] = {"org.corisk.values": {"diabetes_type": "type-1"}}
    assert site.post("/cds-services/score2-diabetes", json=body).json()["cards"] == []


def test_a_risk_just_under_a_rules_edge_does_not_read_as_reaching_it():
    patient = compiled("uspstf-statins").examples[0].patient
    risk = replace(assess("uspstf-statins", **patient).risk, probability=0.0996)
    assert ": 9.96% (" in state_figure(risk)
