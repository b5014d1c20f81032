import re
from urllib.parse import parse_qsl

import pytest

from benchmarks.testbed.charts import (
    VALUES,
    bundle,
    condition,
    hook_call,
    measured,
    medicine,
    outcome,
    page,
    patient,
    procedure,
    race,
    usual_chart,
    withheld,
)
from schemas.errors import UserError
from service.access import issuers
from service.access.issuers import PublishedKeys
from service.ehr.servers import ListedServers, Server

SERVICE = "/cds-services/framingham-office"
TOKEN = "token-for-this-call"
MINOR = [condition({"text": f"Sprain {number}"}) for number in range(5)]
NOTHING = {"patient": ..., "results": ..., "conditions": ...}


def asking(site, record, service=SERVICE, **prefetch):
    access = {"fhirServer": record.url, "fhirAuthorization": {"access_token": TOKEN}}
    return site.post(service, json=hook_call(**prefetch) | access)


def detail(reply):
    assert reply.status_code == 200, reply.text
    return reply.json()["cards"][0]["detail"]


def test_a_call_without_prefetch_is_answered_from_the_server(site, records):
    records.listed.reset([*usual_chart(), *MINOR])
    [card] = asking(site, records.listed, **NOTHING).json()["cards"]
    risk = site.predict(VALUES, "framingham-office").json()["probability"]
    assert f"{risk:.1%}" in card["summary"]
    assert sum(path.startswith("Condition") for path in records.listed.requests) == 3
    assert records.listed.tokens == {f"Bearer {TOKEN}"}
    assert TOKEN not in site.process.log + site.get(f"/v1/predictions/{card['uuid']}").text


def test_a_whole_prefetch_causes_no_request(site, records):
    records.listed.reset(usual_chart(), page_size=9)
    [service, *_] = site.get("/cds-services").json()["services"]
    queries = {key: text.partition("?") for key, text in service["prefetch"].items()}
    prefetch = {
        key: records.listed.search(kind, dict(parse_qsl(query)))
        for key, (kind, _, query) in queries.items()
        if query
    }
    assert "Values used" in detail(asking(site, records.listed, results=..., **prefetch))
    assert records.listed.requests == []


@pytest.mark.parametrize("last", [condition("22298006"), procedure("232717009")])
def test_what_lies_on_a_later_page_is_found(site, records, last):
    records.listed.reset([*usual_chart(), *MINOR, last])
    first = records.listed.search("Condition", {})
    assert asking(site, records.listed, conditions=first).json() == {"cards": []}
    assert "Condition?start=2" in records.listed.requests


def test_pages_are_read_to_the_end_only_if_they_are_not_sorted(site, records):
    pressures = [measured("8480-6", 100 + age // 10, "mm[Hg]", age) for age in range(700, 0, -120)]
    others = bundle(usual_chart()[2:-1])
    records.listed.reset([patient(), *pressures])
    first = records.listed.search("Observation", {})
    assert "110 mmHg" in detail(asking(site, records.listed, results=others, pressures=first))
    assert "110 mmHg" in detail(asking(site, records.listed, results=others))
    records.listed.reset([patient(), *reversed(pressures)])
    assert "110 mmHg" in detail(asking(site, records.listed, results=others))
    assert not any("start=" in path for path in records.listed.requests)


def test_a_search_that_failed_in_the_prefetch_is_made_again(site, records):
    records.listed.reset([*usual_chart(), condition("44054006")])
    assert "Diabetes: yes" in detail(asking(site, records.listed, encounterDx=outcome("error")))


def test_a_value_that_the_server_lacks_too_is_a_quiet_card(site, records):
    records.listed.reset(usual_chart()[:2] + usual_chart()[3:])
    [card] = asking(site, records.listed, **NOTHING).json()["cards"]
    assert card["summary"] == "Risk not assessed. Check Total cholesterol"


PATHWAY = "/cds-services/esc-lipids"
LIPIDS = [
    measured("2085-9", 45, "mg/dL"),
    measured("18262-6", 150, "mg/dL"),
    measured("98979-8", 90, "mL/min"),
]


@pytest.mark.parametrize(
    ("service", "search", "status", "note"),
    [
        (SERVICE, "Procedure", 403, "Procedures were not supplied"),
        (PATHWAY, "Procedure", 404, "Procedures were not supplied"),
        (PATHWAY, "82810-3", 400, "its Observations were not supplied"),
    ],
)
def test_a_refused_optional_search_leaves_a_note(site, records, service, search, status, note):
    records.listed.reset([*usual_chart(), *LIPIDS])
    [whole] = asking(site, records.listed, service, **NOTHING).json()["cards"]
    records.listed.refusals[search] = status
    [card] = asking(site, records.listed, service, **NOTHING).json()["cards"]
    assert card["summary"] == whole["summary"]
    assert note in card["detail"]
    assert note not in whole["detail"]


@pytest.mark.parametrize(
    ("text", "status"),
    [("Procedure", 401), ("Procedure", 500), ("start=2", 403), ("Condition", 403)],
)
def test_no_other_failure_is_taken_for_an_absence(site, records, text, status):
    done = [procedure("73761001"), procedure("73761001"), procedure("232717009")]
    records.listed.reset([*usual_chart(), *done])
    records.listed.refusals[text] = status
    if text == "Condition":
        records.listed.resources.pop()
    assert asking(site, records.listed, **NOTHING).status_code == 412


def test_a_refusal_that_the_client_met_too_leaves_the_same_note(site, records):
    records.listed.reset(usual_chart())
    records.listed.refusals["Procedure"] = 403
    failed = outcome("error", "forbidden")
    assert "Procedures were not supplied" in detail(asking(site, records.listed, procedures=failed))
    records.listed.refusals["Procedure"] = 500
    assert asking(site, records.listed, procedures=failed).status_code == 412


def test_a_refusal_does_not_excuse_a_prefetch_that_was_cut_short(site, records):
    records.listed.reset(usual_chart())
    records.listed.refusals["Procedure"] = 403
    cut = bundle([procedure("73761001")], total=2)
    assert asking(site, records.listed, procedures=cut).status_code == 412


@pytest.mark.parametrize("refused", ["_count", "_sort", "_include"])
def test_a_refused_parameter_is_dropped(site, records, refused):
    order = medicine(None, medicationReference={"reference": "Medication/m"})
    product = {"resourceType": "Medication", "id": "m", "code": {"text": "Atorvastatin"}}
    chart = [*usual_chart(), *LIPIDS, condition("22298006"), order, product]
    records.listed.reset(chart)
    records.listed.refusals[refused] = 400
    assert "Treated, above goal" in detail(asking(site, records.listed, PATHWAY, **NOTHING))
    records.listed.refusals["Medication/m"] = 403
    assert "no readable name" in detail(asking(site, records.listed, PATHWAY, **NOTHING))


def test_without_sorting_a_first_page_in_order_is_not_enough(site, records):
    pressures = [measured("8480-6", 100 + age, "mm[Hg]", age) for age in (60, 70, 10)]
    records.listed.reset([patient(), *pressures, *usual_chart()[2:]])
    records.listed.refusals["_sort"] = 400
    assert "110 mmHg" in detail(asking(site, records.listed, **NOTHING))


def test_a_medication_on_another_server_is_not_fetched(site, records):
    order = medicine(
        None, medicationReference={"reference": f"{records.unlisted.url}/Medication/m"}
    )
    records.listed.reset([*usual_chart(), *LIPIDS, order])
    assert "no readable name" in detail(asking(site, records.listed, PATHWAY, **NOTHING))
    assert not any(path.startswith("Medication/") for path in records.listed.requests)


def test_every_value_is_percent_encoded(site, records):
    records.listed.reset([*usual_chart(), *LIPIDS])
    asking(site, records.listed, PATHWAY, **NOTHING)
    templates = site.get("/cds-services").json()["services"][-1]["prefetch"].values()
    for paths in (records.listed.requests, templates):
        assert any("http%3A%2F%2Floinc.org%7C" in path for path in paths)
        assert not any(re.search("[/:|,]", path.partition("?")[2]) for path in paths)


@pytest.mark.parametrize("name", ["framingham-office", "score2", "esc-lipids"])
def test_a_card_links_to_the_launch_where_its_server_has_one(site, name):
    def link(server):
        body = hook_call(medications=None) | {"fhirServer": server}
        [card] = site.post(f"/cds-services/{name}", json=body).json()["cards"]
        [only] = card["links"]
        return only["type"], only["url"].removeprefix(site.url), only.get("appContext")

    assert link("https://record.example/fhir") == ("smart", "/launch", name)
    form = f"/{'pathways' if name == 'esc-lipids' else 'models'}/{name}"
    assert link("https://record.example/other") == link(None) == ("absolute", form, None)


def linking(to):
    return lambda handler, records: handler.reply(page(MINOR, to(records)))


FAULTS = {
    "status 500": lambda handler, _: handler.reply(outcome("error"), 500),
    "status 403": lambda handler, _: handler.reply(outcome("error"), 403),
    "status 302": lambda handler, records: handler.reply({}, 302, Location=records.unlisted.url),
    "within 2 s": lambda handler, _: handler.drip(),
    "RemoteProtocolError": lambda handler, _: None,
    "not the FHIR JSON": lambda handler, _: handler.reply(b"<html>Sign in</html>"),
    "JSON asked for": lambda handler, _: handler.reply(patient()),
    "more than 3,000,000 bytes": lambda handler, _: handler.reply(b" " * 3_000_001),
    "more than 5 pages": linking(lambda records: f"{records.listed.url}/Condition?again"),
    "leaves the server": linking(lambda records: f"{records.unlisted.url}/Condition"),
    "a link that leaves": linking(lambda records: f"{records.listed.url}/../admin"),
    "not all supplied": lambda handler, _: handler.reply(
        bundle([withheld("Condition - Problems")])
    ),
    "more than one patient": lambda handler, _: handler.reply(
        bundle([condition("999999", subject={"reference": "Patient/p2"})])
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_search_that_cannot_be_finished_is_a_412_with_its_cause(site, records, cause):
    records.listed.reset(usual_chart())
    records.listed.faults["Condition"] = lambda handler: FAULTS[cause](handler, records)
    reply = asking(site, records.listed, conditions=...)
    assert reply.status_code == 412
    assert cause in reply.json()["detail"]
    assert not any("admin" in path for path in records.listed.requests)
    assert "patient=p1" not in site.process.log


def test_a_failed_search_that_turns_out_needless_does_no_harm(site, records):
    records.listed.reset(usual_chart())
    records.listed.faults["Observation"] = lambda handler: handler.reply({}, 500)
    assert "Body mass index: 28" in detail(asking(site, records.listed))


def test_a_failed_search_for_what_a_needed_value_is_derived_from_is_a_412(site, records):
    body = measured("29463-7", 81, "kg"), measured("8302-2", 180, "cm")
    records.listed.reset([*usual_chart()[:3], *usual_chart()[4:], *body])
    assert "Body mass index: 25" in detail(asking(site, records.listed, **NOTHING))
    records.listed.refusals["8302-2"] = 500
    assert asking(site, records.listed, **NOTHING).status_code == 412


WHITE = [race("2106-3")]
STATED = medicine("Paracetamol", kind="MedicationStatement")


@pytest.mark.parametrize(
    ("prefetch", "status"),
    [
        ({"medications": outcome("error")}, 200),
        ({"medicationStatements": outcome("error")}, 412),
        ({"own": bundle([STATED], total=2)}, 412),
        ({"own": bundle([STATED], total=1), "medications": outcome("error")}, 200),
    ],
)
def test_a_search_of_orders_does_not_make_up_for_lost_statements(site, records, prefetch, status):
    records.listed.reset([*usual_chart(), *LIPIDS])
    body = {"results": bundle([*usual_chart()[1:-1], *LIPIDS]), "patient": patient(extension=WHITE)}
    reply = asking(site, records.listed, "/cds-services/pooled-cohort", **body, **prefetch)
    assert reply.status_code == status


def test_only_a_listed_server_is_called_and_only_with_a_token(site, records):
    reply = asking(site, records.unlisted, conditions=...)
    assert reply.status_code == 412
    assert "CORISK_CDS_FHIR_SERVERS" in reply.json()["detail"]
    lacking = hook_call(conditions=...) | {"fhirServer": records.listed.url}
    assert site.post(SERVICE, json=lacking).status_code == 412
    stray = {"context": {"patientId": "../admin"}, "fhirAuthorization": {"access_token": TOKEN}}
    assert site.post(SERVICE, json=lacking | stray).status_code == 412
    assert records.listed.requests == []
    elsewhere = page(MINOR, f"{records.unlisted.url}/Condition")
    assert asking(site, records.listed, conditions=elsewhere).status_code == 412


def test_large_pages_are_read_apart_from_the_service(site, records):
    long = [condition({"text": "Sprain"}, note=[{"text": "x" * 600_000}]) for _ in range(2)]
    records.listed.reset([*usual_chart(), *long, condition("44054006")], page_size=1)
    assert "Diabetes: yes" in detail(asking(site, records.listed, conditions=...))


@pytest.mark.parametrize(
    ("link", "is_within"),
    [
        ("https://a.example/fhir?_getpages=1", True),
        ("https://A.example:443/fhir/Condition?page=a%2Fb", True),
        ("http://a.example/fhir/Condition", False),
        ("https://a.example:8443/fhir/Condition", False),
        ("https://a.example.b.example/fhir/Condition", False),
        ("https://a.example@b.example/fhir/Condition", False),
        ("//b.example/fhir", False),
        ("/other", False),
        ("https://a.example/fhir/%2e%2e/other", False),
        ("https://a.example/fhir/..;/other", False),
        ("https://a.example:port/", False),
    ],
)
def test_which_links_stay_within_a_server(link, is_within):
    assert (Server("https://a.example/fhir").within(link) is not None) == is_within


@pytest.mark.parametrize("base", ["a.example/fhir", "ftp://a.example", "https://u:p@a.example"])
def test_a_listed_server_is_a_plain_http_address(base):
    with pytest.raises(UserError, match="CORISK_CDS_FHIR_SERVERS"):
        ListedServers([base])


def test_published_keys_are_fetched_seldom_and_within_limits(records, issuer, monkeypatch):
    listed = records.listed
    listed.faults["keys"] = lambda handler: handler.reply(issuer.file.read_bytes())
    listed.faults["moved"] = lambda handler: handler.reply({}, 302, Location=records.unlisted.url)
    listed.faults["slow"] = lambda handler: handler.drip()
    keys = PublishedKeys(f"{listed.url}/keys")
    assert keys["first"].key_id == "first"
    monkeypatch.setattr(issuers, "KEYS_WAIT_SECONDS", 0.3)
    for source in (keys, keys, *(PublishedKeys(f"{listed.url}/{at}") for at in ("moved", "slow"))):
        with pytest.raises(KeyError):
            source["second"]
    assert listed.requests == ["keys", "moved", "slow"]
