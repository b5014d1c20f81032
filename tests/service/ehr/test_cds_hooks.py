import secrets
import socket
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from markdown_it import MarkdownIt

from tests.support.charts import VALUES, bundle, condition, days_ago, outcome, patient, usual_chart
from tests.support.versions import MARKUP

SERVICE = "/cds-services/framingham-office"


def call(**changes):
    person, *observations, diagnosis = usual_chart()
    prefetch = {
        "patient": person,
        "results": bundle(observations),
        "conditions": bundle([diagnosis]),
    }
    return {
        "hook": "patient-view",
        "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea",
        "context": {"userId": "Practitioner/1", "patientId": "p1"},
        "prefetch": {key: it for key, it in (prefetch | changes).items() if it is not ...},
    }


def test_discovery_lists_only_the_chosen_models(server):
    services = {each["id"]: each for each in server.get("/cds-services").json()["services"]}
    assert list(services) == ["framingham-office", "marked-up"]
    prefetch = services["framingham-office"]["prefetch"]
    assert {"patient", "conditions", "loinc-2093-3"} < prefetch.keys()
    assert "http://loinc.org|85354-9" in prefetch["loinc-8480-6"]
    assert server.post("/cds-services/framingham", json=call()).status_code == 404


def test_a_card_gives_the_risk_and_its_reasons_without_calling_back(server):
    with socket.create_server(("127.0.0.1", 0)) as record:
        address = f"http://127.0.0.1:{record.getsockname()[1]}"
        [card] = server.post(SERVICE, json=call() | {"fhirServer": address}).json()["cards"]
        assert server.post(SERVICE, json=call(results=...) | {"fhirServer": address}).is_error
        record.setblocking(False)
        with pytest.raises(BlockingIOError):
            record.accept()
    risk = server.predict(VALUES, "framingham-office").json()["probability"]
    assert f"{risk:.1%}, at or above the threshold" in card["summary"]
    assert card["indicator"] == "warning"
    assert "Systolic blood pressure, 150 mmHg: raises it" in card["detail"]


def test_markup_in_a_label_stays_text_in_a_card(server):
    [card] = server.post("/cds-services/marked-up", json=call()).json()["cards"]
    assert len(card["summary"]) < 140
    inline = [
        child for token in MarkdownIt().parse(card["detail"]) for child in token.children or ()
    ]
    assert {token.type for token in inline} == {"text", "strong_open", "strong_close"}
    assert MARKUP in "".join(token.content for token in inline)


@pytest.mark.parametrize(
    "changes",
    [
        {"patient": ...},
        {"patient": None},
        {"patient": patient(id="p2"), "results": ..., "conditions": None},
        {"results": None},
        {"conditions": ...},
        {"conditions": {}},
        {"conditions": {"resourceType": "OperationOutcome"}},
        {"conditions": bundle([outcome("error")])},
        {"conditions": bundle([], total=12)},
        {"conditions": bundle([condition("59621000")], link=[{"relation": "next"}])},
    ],
)
def test_a_lack_is_a_412(server, changes):
    assert server.post(SERVICE, json=call(**changes)).status_code == 412


def test_notices_and_further_pages_of_other_searches_do_no_harm(server):
    results = bundle([*usual_chart()[1:-1], outcome("warning")], link=[{"relation": "next"}])
    conditions = bundle([outcome("information")], total=0)
    asked = call(results=results, conditions=conditions, medicines=outcome("error"))
    assert server.post(SERVICE, json=asked).json()["cards"]


def test_null_conditions_mean_that_there_are_none(server):
    [card] = server.post(SERVICE, json=call(conditions=None)).json()["cards"]
    assert "Hypertension: no (assumed" in card["detail"]


@pytest.mark.parametrize(
    "changes",
    [
        {"patient": patient(deceasedBoolean=True)},
        {"patient": patient(birthDate=days_ago(3000)), "results": ...},
        {"conditions": bundle([condition("22298006")]), "results": None},
    ],
)
def test_an_ineligible_patient_gets_no_card(server, changes):
    assert server.post(SERVICE, json=call(**changes)).json() == {"cards": []}


def signed(issuer, key=None, algorithm="ES384", kid="first", **changes):
    now = int(time.time())
    claims = {"iss": issuer.name, "aud": f"http://corisk.example{SERVICE}", "iat": now}
    claims |= {"exp": now + 300, "jti": secrets.token_hex(8)} | changes
    claims = {name: claim for name, claim in claims.items() if claim is not None}
    key = None if algorithm == "none" else key or issuer.key
    return {"Authorization": f"Bearer {jwt.encode(claims, key, algorithm, {'kid': kid})}"}


def test_a_signed_token_works_once_and_only_for_cds_hooks(server, issuer):
    token = signed(issuer)
    statuses = [server.post(SERVICE, json=call(), headers=token).status_code for _ in range(2)]
    assert statuses == [200, 401]
    assert '"cause":"already used"' in server.process.log
    elsewhere = signed(issuer, aud="http://corisk.example/v1/models")
    assert server.get("/v1/models", headers=elsewhere).status_code == 401


@pytest.mark.parametrize(
    "fault",
    [
        {"iss": "https://stranger.example"},
        {"aud": "http://corisk.example/cds-services"},
        {"exp": 1_000_000},
        {"jti": None},
        {"kid": "second"},
        {"key": ec.generate_private_key(ec.SECP384R1())},
        {"key": "k" * 32, "algorithm": "HS256"},
        {"algorithm": "none"},
    ],
    ids=lambda fault: "-".join(fault),
)
def test_a_faulty_token_is_refused(server, issuer, fault):
    assert server.post(SERVICE, json=call(), headers=signed(issuer, **fault)).status_code == 401


def test_only_listed_origins_and_only_these_routes_are_shared(server):
    def is_allowed(path, origin):
        asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return "access-control-allow-origin" in server.options(path, headers=asked).headers

    assert is_allowed(SERVICE, "https://chart.example")
    assert not is_allowed(SERVICE, "https://other.example")
    assert not is_allowed("/v1/models", "https://chart.example")
