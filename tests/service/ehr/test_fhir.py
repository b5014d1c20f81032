import json

import pytest
from fhir.resources.R4B.operationoutcome import OperationOutcome
from fhir.resources.R4B.riskassessment import RiskAssessment

from tests.support.charts import (
    TODAY,
    VALUES,
    bundle,
    condition,
    days_ago,
    outcome,
    patient,
    usual_chart,
)
from tests.support.versions import MARKUP

FHIR = "/v1/models/framingham-office/fhir"


def assessed(reply):
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"] == "application/fhir+json"
    return RiskAssessment.model_validate_json(reply.content)


def issues(reply, status=422):
    assert reply.status_code == status, reply.text
    return OperationOutcome.model_validate_json(reply.content).issue


def audited(server, assessment):
    return server.get(f"/v1/predictions/{assessment.id}").json()


def test_a_bundle_gives_the_probability_of_its_values(server):
    assessment = assessed(server.post(FHIR, json=bundle(usual_chart())))
    [prediction], as_json = (
        assessment.prediction,
        server.predict(VALUES, "framingham-office").json(),
    )
    assert float(prediction.probabilityDecimal) == pytest.approx(100 * as_json["probability"])
    assert f"{as_json['probability']:.1%}" in prediction.rationale
    assert prediction.whenPeriod.end.year == TODAY.year + 10
    notes = [note.text for note in assessment.note]
    assert "Diabetes: no (assumed, because no Condition lists it)" in notes
    assert any(note.startswith("Systolic blood pressure: 150 mmHg (recorded on") for note in notes)
    assert "Observation/2093-3-30" in [basis.reference for basis in assessment.basis]
    record = audited(server, assessment)
    assert (record["channel"], record["subject"]) == ("fhir", "Patient/p1")


def test_what_a_chart_cannot_supply_is_named_and_can_be_passed(server):
    route, chart = "/v1/models/framingham/fhir", bundle(usual_chart())
    [issue] = issues(server.post(route, json=chart))
    assert (issue.code, issue.details.text.partition(":")[0]) == ("required", "education")
    assessment = assessed(server.post(route, json={"bundle": chart, "values": {"education": 4}}))
    assert "Education: degree (passed by the caller)" in [note.text for note in assessment.note]


@pytest.mark.parametrize(
    "diagnoses",
    [
        {"response": {"status": "403 Forbidden"}},
        {"resource": outcome("error")},
        {"resource": bundle([condition("59621000")], link=[{"relation": "next"}])},
        {"resource": bundle([condition("59621000")], total=2)},
    ],
)
def test_a_failed_or_partial_search_proves_no_absence(server, diagnoses):
    person, *results, _ = usual_chart()
    batch = bundle([person, bundle(results, total=40)], type="batch-response")
    assessed(server.post(FHIR, json=batch))
    batch["entry"].append(diagnoses)
    assert all("not all supplied" in i.details.text for i in issues(server.post(FHIR, json=batch)))


@pytest.mark.parametrize(("age", "purpose"), [(1, "care"), (20, "other-date")])
def test_an_assessment_of_another_date_is_marked(server, age, purpose):
    reply = server.post(FHIR, params={"as_of": days_ago(age)}, json=bundle(usual_chart()))
    assert audited(server, assessed(reply))["purpose"] == purpose


def test_every_error_is_an_operation_outcome(server):
    chart = bundle(usual_chart())
    assert issues(server.post(FHIR, json=chart, headers={"Authorization": ""}), 401)
    assert issues(server.post("/v1/models/absent/fhir", json=chart), 404)
    assert issues(server.post(f"{FHIR}?as_of=yesterday", json=chart))
    assert issues(server.post(FHIR, json=patient()))[0].code == "structure"
    assert issues(server.post(FHIR, content="<Bundle/>"))


def test_a_charts_text_is_never_repeated(server):
    chart = [*usual_chart(), condition({"text": f"angina {MARKUP}"})]
    assert "onerror" not in server.post(FHIR, json=bundle(chart)).text


@pytest.fixture
def synthea(shared_data):
    folder = shared_data.parent / "fhir"
    if not folder.is_dir():
        pytest.skip("needs the Synthea bundles, in a folder `fhir` beside the public tables")
    return lambda name: json.loads((folder / f"synthea-{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "day", "expected"),
    [
        (
            "man-diabetes-hypertension",
            "2020-12-25",
            ("male", 50, False, True, True, 189.29, 172.68, 28.33),
        ),
        (
            "woman-hypertension",
            "2020-05-19",
            ("female", 56, False, True, False, 192.46, 181.05, 16.57),
        ),
        (
            "woman-stroke-exsmoker",
            "2020-09-04",
            ("female", 68, False, False, False, 195.48, 106.01, 27.96),
        ),
    ],
)
def test_synthea_bundles_give_their_known_values(server, synthea, name, day, expected):
    assessment = assessed(server.post(FHIR, params={"as_of": day}, json=synthea(name)))
    record = audited(server, assessment)["record"]
    assert [record[field] for field in VALUES] == pytest.approx(expected, abs=0.005)
    as_json = server.predict(record, "framingham-office").json()["probability"]
    assert float(assessment.prediction[0].probabilityDecimal) == pytest.approx(100 * as_json)


@pytest.mark.parametrize("day", ["2007-10-21", "2020-01-01"])
def test_the_synthea_patient_who_died_gets_no_risk(server, synthea, day):
    reply = server.post(FHIR, params={"as_of": day}, json=synthea("man-deceased-infarction"))
    assert issues(reply)[0].code == "business-rule"
