import html
import json
import re
import time
from base64 import b64decode
from copy import deepcopy
from urllib.parse import urlencode

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from playwright.sync_api import expect
from sqlalchemy import select

from benchmarks.testbed.charts import procedure
from benchmarks.testbed.machine import eventually
from benchmarks.testbed.pathways import compiled
from benchmarks.testbed.server import serving
from benchmarks.testbed.versions import MARKUP, new_home, redefined, stored_model
from pipelines.graphs.equations import load_equation
from pipelines.graphs.pathways.compiler import compile_pathway
from schemas.errors import UserError
from schemas.pathway import PATHWAYS_DIR
from service.access import accounts
from service.ehr.examples import example_bundle
from service.settings import ServiceSettings
from service.store import champions, launches
from service.store.audit import events, retention
from service.store.database import tables
from tests.support.browser import chromium
from tests.support.record_system import CLIENT_ID, new_key, record_system
from tests.support.sekmet import sekmet_server

UNRECORDED = {"value.diastolic_bp": "85", "value.egfr": "90"}
OWN_KEY, OTHER_ISSUER = new_key(), "https://authorization.example/tenant/"

expect.set_options(timeout=30_000)


def chart(patient, family, pressure, **about):
    """The documentation's patient, under another id and name."""
    text = json.dumps(example_bundle()).replace("corisk-example", patient)
    person, *others = (entry["resource"] for entry in json.loads(text)["entry"])
    person |= {"name": [{"family": family, "given": ["Test"]}], **about}
    others[0]["valueQuantity"]["value"] = pressure
    ldl = deepcopy(others[1]) | {"id": "ldl"}
    ldl["code"]["coding"][0] |= {"code": "18262-6", "display": "LDL cholesterol"}
    ldl["valueQuantity"]["value"] = 3.9
    return [person, *(each | {"id": f"{patient}-{each['id']}"} for each in (*others, ldl))]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    charts = [
        *chart("first", "Alpha", 142),
        *chart("second", f"Beta {MARKUP}", 171),
        *chart("dead", "Gamma", 120, deceasedBoolean=True),
        *chart("child", "Delta", 110, birthDate=f"{time.gmtime().tm_year - 9}-01-01"),
        *chart("unclear", "Epsilon", 142),
        procedure("265764009", subject={"reference": "Patient/unclear"}),
    ]
    folder = tmp_path_factory.mktemp("sekmet")
    with sekmet_server(folder) as sekmet, record_system(sekmet) as system:
        sekmet.load(charts)
        yield system


@pytest.fixture(scope="module")
def elsewhere():
    with record_system() as system:
        yield system


@pytest.fixture(scope="module")
def confidential(record):
    with record_system(record.fhir) as by_secret, record_system(record.fhir) as by_key:
        yield by_secret, by_key


@pytest.fixture(scope="module")
def server(tmp_path_factory, record, confidential):
    equations = map(load_equation, ("score2", "score2-op", "score2-diabetes"))
    others = (
        compiled("esc-lipids").stored,
        redefined(stored_model(), optional=["total_cholesterol"]),
    )
    home = new_home(tmp_path_factory.mktemp("launch"), *equations, *others)
    file = tmp_path_factory.mktemp("key") / "key.pem"
    file.write_bytes(OWN_KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    registered = {
        record.base: {},
        confidential[0].base: {"client_secret": "a:b", "scopes": "v1", "issuer": OTHER_ISSUER},
        confidential[1].base: {"private_key": str(file), "key_id": "ours"},
    }
    listed = json.dumps(
        {base: {"client_id": CLIENT_ID} | more for base, more in registered.items()}
    )
    with serving(home, region="moderate", smart_servers=listed, frame_ancestors=record.url) as it:
        # Another site than the record system's 127.0.0.1.
        it.site = it.url.replace("127.0.0.1", "localhost")
        yield it


@pytest.fixture(scope="module")
def own_home(tmp_path_factory):
    equations = map(load_equation, ("score2", "score2-op", "score2-diabetes"))
    own = compile_pathway(PATHWAYS_DIR / "esc-lipids.toml", "ward-lipids")
    return new_home(tmp_path_factory.mktemp("own"), *equations, own.stored)


class Clinician(httpx.Client):
    """Sends Secure cookies to loopback, as a browser does."""

    def __init__(self, server):
        hooks = {"response": [self._keep], "request": [self._send]}
        super().__init__(base_url=server.site, follow_redirects=True, event_hooks=hooks, timeout=60)
        self.jar = {}

    def _keep(self, reply):
        for line in reply.headers.get_list("set-cookie"):
            self.jar.update([line.partition(";")[0].split("=", 1)])

    def _send(self, request):
        request.headers["Cookie"] = "; ".join(map("=".join, self.jar.items()))

    def open(self, record, patient="first", **changes):
        return self.get(f"/launch?{record.launch(patient, **changes)}")

    def calculate(self, form, at=None, **changes):
        """Sends the form as it was filled, with no to each open question."""
        typed = dict.fromkeys(re.findall(r'name="(value\.[^"]+)" value="no"', form.text), "no")
        for pattern in (
            r'type="hidden" name="([^"]+)" value="([^"]*)"',
            r'name="([^"]+)" type="text" value="([^"]*)"',
            r'name="([^"]+)" value="([^"]*)" checked',
            r'(?s)<select[^>]* name="([^"]+)"(?:(?!</select>).)*?value="([^"]*)" selected',
        ):
            typed |= {name: html.unescape(text) for name, text in re.findall(pattern, form.text)}
        return self.post(at or form.url, data=typed | UNRECORDED | changes)


@pytest.fixture
def clinician(server):
    with Clinician(server) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def context(browser):
    with browser.new_context(viewport={"width": 1240, "height": 1340}) as made:
        faults = []
        made.on("weberror", lambda fault: faults.append(fault.error))
        yield made
    assert faults == []


def show_advice(page):
    page.locator("#patient").wait_for()
    for name, text in UNRECORDED.items():
        page.locator(f'[name="{name}"]').fill(text)
    page.locator(".submit button").click()
    page.locator(".advice").wait_for()


def test_a_launch_works_in_a_listed_sites_frame(context, server, record, database, tmp_path):
    page, source = context.new_page(), f"{server.site}/launch?{record.launch('first')}"
    page.goto(f"{record.url}/chart?{urlencode({'src': source})}")
    frame = page.frame_locator("iframe")
    pressure = frame.get_by_role("textbox", name="Systolic")
    expect(pressure).to_have_value("142")
    expect(pressure).to_have_accessible_description(re.compile(r"\d{4}-\d\d-\d\d"))
    page.screenshot(path=tmp_path / "form.png")
    for corrected in ("150", "155"):
        show_advice(frame)
        frame.get_by_role("link", name="Correct a value").click()
        pressure.fill(corrected)
    expect(pressure).to_have_accessible_description(re.compile("Not from the chart"))
    expect(frame.get_by_role("textbox", name="HDL").first).to_have_accessible_description(
        re.compile(r"\d{4}-\d\d-\d\d")
    )
    show_advice(frame)
    frame.get_by_role("button", name="Copy").click()
    page.screenshot(path=tmp_path / "result.png")
    note = frame.get_by_label("For the notes").input_value()
    assert re.match(r"(?s)Test Alpha, born .*ESC.*Systolic[^;]* 155 ", note)
    context.grant_permissions(["clipboard-read"], origin=record.url)
    assert page.evaluate("navigator.clipboard.readText()") == note
    page.emulate_media(media="print")
    expect(frame.locator(".patient")).to_be_visible()
    page.emulate_media(media="screen")

    [cookie] = context.cookies()
    assert cookie["partitionKey"]
    launch_id = cookie["name"][-32:]
    frame.get_by_role("button", name="Close this patient").click()
    expect(frame.get_by_role("heading", name="Closed")).to_be_visible()
    assert context.cookies() == []
    assert launches.find(database, launch_id, cookie["value"]) is None


def test_no_other_site_may_frame_it_and_no_other_page_is_framed(context, server, record, elsewhere):
    page = context.new_page()
    others = [(record, path) for path in ("/sign-in", "/docs")]
    for around, path in [(elsewhere, f"/launch?{record.launch('first')}"), *others]:
        with page.expect_event("requestfailed") as failed:
            page.goto(f"{around.url}/chart?{urlencode({'src': server.site + path})}")
        assert failed.value.failure == "net::ERR_BLOCKED_BY_RESPONSE"


def test_two_patients_in_two_tabs_stay_apart(context, server, record):
    tabs = {"first": context.new_page(), "second": context.new_page()}
    for patient, tab in tabs.items():
        tab.goto(f"{server.site}/launch?{record.launch(patient)}")
    tabs["first"].get_by_role("textbox", name="Systolic").fill("133")
    for tab in tabs.values():
        show_advice(tab)
    expected = {"first": ("Test Alpha", "133"), "second": (f"Test Beta {MARKUP}", "171")}
    for patient, tab in tabs.items():
        name, pressure = expected[patient]
        expect(tab.locator(".result .card-head")).to_contain_text(f"Patient/{patient}")
        expect(tab.locator(".grounds dl")).to_contain_text(f"{pressure} mm")
        for step in (tab.go_back, tab.reload):
            step()
            expect(tab.locator(".patient strong")).to_have_text(name)
            expect(tab.get_by_role("textbox", name="Systolic")).to_have_value(pressure)
        assert tab.evaluate("sessionStorage.length") == 0


@pytest.mark.parametrize("opens", ["esc-lipids", "score2"])
def test_a_launch_reaches_only_its_own_patient(clinician, server, record, opens):
    first, second = (
        clinician.open(record, each, reply={"appContext": opens}) for each in ("first", "second")
    )
    result = clinician.calculate(first, subject="Patient/second")
    assert "<strong>Patient/first</strong>" in result.text
    assert re.search(rf"(?s)<textarea.*Systolic[^;]* 142 .*corisk {opens}, version", result.text)
    for page in (first, result):
        links = re.findall(r'(?:href|action)="([^"]*)"', page.text)
        assert all(link.startswith((first.url.path, "/static/", "#")) for link in links)

    result_id = result.url.path[-36:]
    assert clinician.calculate(first, at=second.url).status_code == 403
    assert clinician.get(f"{second.url}/results/{result_id}").status_code == 404
    assert clinician.get(second.url, params={"from": result_id}).status_code == 404
    for path in ("/", "/results", f"/results/{result_id}", "/models/score2"):
        assert clinician.get(path).url.path == "/sign-in"
    with Clinician(server) as another:
        assert another.get(first.url).status_code == 410
        key = clinician.jar[f"__Host-launch-{second.url.path[-32:]}"]
        another.jar[f"__Host-launch-{first.url.path[-32:]}"] = key
        assert another.get(first.url).status_code == 410


@pytest.mark.parametrize("opens", ["esc-lipids", "score2"])
def test_a_withdrawn_result_says_so_and_is_not_offered_for_the_notes(
    clinician, record, database, opens
):
    form = clinician.open(record, reply={"appContext": opens})
    result = clinician.calculate(form)
    assert "<textarea" in result.text
    champions.withdraw(database, opens)
    try:
        eventually(lambda: clinician.get(form.url).status_code == 404)
        page = clinician.get(result.url).text
        assert "has been withdrawn" in page
        assert not re.search("<textarea|Correct a value", page)
    finally:
        with database.begin() as connection:
            champions.end_withdrawal(connection, opens)
        eventually(lambda: clinician.get(form.url).status_code == 200)


def test_a_models_result_can_be_corrected_and_compared(clinician, record):
    form = clinician.open(record, reply={"appContext": "score2"})
    result = clinician.calculate(form)
    again = clinician.get(form.url, params={"from": result.url.path[-36:]})
    corrected = clinician.calculate(again, **{"value.systolic_bp": "150"})
    assert f'href="{corrected.url.path}">the result that replaced' in clinician.get(result.url).text
    compared = clinician.calculate(corrected, **{"value.systolic_bp": "120"})
    assert compared.url.path.startswith(f"{form.url.path}/results/")
    assert "from 150 mm" in compared.text


@pytest.mark.parametrize("opens", ["esc-lipids", "score2"])
def test_what_the_chart_does_not_settle_is_asked_with_the_reason(clinician, record, opens):
    form = clinician.open(record, tamper=without("Condition"), reply={"appContext": opens})
    [question] = re.findall(r'(?s)name="value\.diabetes" value="no".*?</fieldset>', form.text)
    assert "checked" not in question
    assert "Conditions were not all supplied" in question


def without(kind):
    return lambda path, found: None if path.startswith(kind) else found


@pytest.mark.parametrize(("patient", "barred"), [("unclear", ()), ("first", "Condition")])
def test_a_pathway_asks_for_an_optional_value_in_doubt(clinician, record, patient, barred):
    form = clinician.open(record, patient, tamper=without(barred))
    again = clinician.calculate(form, **{"value.dialysis": ""})
    assert re.search(r'name="needed" value="([^"]*)"', again.text)[1] == "dialysis"
    assert "No statin on dialysis" in clinician.calculate(again, **{"value.dialysis": "yes"}).text


def test_a_model_asks_for_an_optional_value_in_doubt(clinician, record):
    def unreadable(path, found):
        return json.loads(json.dumps(found).replace('"mmol/L"', '"furlongs"'))

    form = clinician.open(record, tamper=unreadable, reply={"appContext": "framingham"})
    refused = clinician.calculate(form, **{"value.education": " "})
    assert re.findall(r'href="#entry-\d+">([^<]*)', refused.text) == ["Total cholesterol"]
    result = clinician.calculate(refused, **{"unmeasured.total_cholesterol": "on"})
    assert "/results/" in result.url.path


@pytest.mark.parametrize("opens", ["esc-lipids", "score2"])
def test_a_dead_patient_and_one_outside_the_population_are_told(clinician, record, opens):
    dead = clinician.open(record, "dead", reply={"appContext": opens})
    for page in (dead, clinician.calculate(dead)):
        assert "as dead" in page.text
        assert 'id="patient"' not in page.text
    child = clinician.open(record, "child", reply={"appContext": opens})
    assert "not meant for this patient" in child.text
    assert clinician.calculate(child).status_code == 422


def test_an_unlisted_server_is_refused_before_anything_is_fetched(clinician, elsewhere, database):
    elsewhere.seen.clear()
    assert clinician.open(elsewhere).status_code == 403
    assert elsewhere.seen == []
    assert events.history(database)[-1]["action"] == "launch.refused"


def test_a_confidential_client_proves_itself(clinician, confidential):
    by_secret, by_key = confidential
    assert clinician.open(by_secret, claims={"iss": OTHER_ISSUER.rstrip("/")}).status_code == 403
    assert "Alpha" in clinician.open(by_secret, claims={"iss": OTHER_ISSUER}).text
    seen = {path: (headers, given) for path, headers, given in by_secret.seen}
    assert "patient/Observation.read" in seen["/oauth2/authorize"][1]["scope"].split()
    basic = seen["/oauth2/token"][0]["Authorization"].removeprefix("Basic ")
    assert b64decode(basic).decode() == f"{CLIENT_ID}:a%3Ab"

    assert "Alpha" in clinician.open(by_key).text
    [signed] = (given["client_assertion"] for *_, given in by_key.seen if "grant_type" in given)
    audience = f"{by_key.issuer}/token"
    claims = jwt.decode(signed, OWN_KEY.public_key(), ["RS384"], audience=audience)
    assert claims["iss"] == claims["sub"] == CLIENT_ID
    assert jwt.get_unverified_header(signed)["kid"] == "ours"


@pytest.mark.parametrize(("chosen", "opened"), [(None, "ward-lipids"), ("score2", "SCORE2 ·")])
def test_it_opens_what_the_site_chose_or_else_its_own_pathway(record, own_home, chosen, opened):
    listed = json.dumps({record.base: {"client_id": CLIENT_ID}})
    with serving(own_home, smart_servers=listed, smart_opens=chosen) as server:
        server.site = server.url
        with Clinician(server) as clinician:
            form = clinician.open(record)
    assert opened in form.text
    assert "frame-ancestors 'none'" in form.headers["Content-Security-Policy"]


def as_another(path, found):
    return found | {"id": "second"} if path == "Patient/first" else found


REFUSED = {
    "a patient": {"claims": {"fhirUser": "Patient/first"}},
    "a relative": {"claims": {"fhirUser": "https://a.example/Practitioner/1/RelatedPerson/2"}},
    "no kind of user": {"claims": {"fhirUser": None}},
    "issuer": {"claims": {"iss": "https://a.example"}},
    "audience": {"claims": {"aud": "another-app"}},
    "nonce": {"claims": {"nonce": "another"}},
    "expired": {"claims": {"exp": 1_000_000}},
    "signature": {"key": new_key()},
    "no ID token": {"reply": {"id_token": None}},
    "no patient": {"reply": {"patient": None}},
    "a path for a patient": {"reply": {"patient": "first/../second"}},
    "an unknown patient": {"reply": {"patient": "nobody"}},
    "another Patient": {"tamper": as_another},
    "an unknown pathway": {"reply": {"appContext": "first"}},
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_faulty_launch_is_refused_with_an_event(clinician, record, database, fault):
    before = events.history(database)
    record.seen.clear()
    refused = clinician.open(record, **REFUSED[fault])
    assert refused.status_code in (403, 404, 502)
    assert "Alpha" not in refused.text
    assert 'href="/"' not in refused.text
    [event] = [each for each in events.history(database) if each not in before]
    assert sum(each["count"] or 0 for each in events.history(database)) == 1 + sum(
        each["count"] or 0 for each in before
    )
    assert event["action"] == "launch.refused"
    assert not re.search("first|second|nobody", str(event))
    was_read = any("/Patient/" in path for path, *_ in record.seen)
    assert was_read == (fault in ("an unknown patient", "another Patient"))


def test_a_callback_works_once_and_only_in_its_own_browser(clinician, server, record):
    started = clinician.get(f"/launch?{record.launch('first')}", follow_redirects=False)
    callback = clinician.get(started.headers["location"], follow_redirects=False).next_request.url
    with Clinician(server) as another:
        assert another.get(callback).status_code == 403
    assert clinician.get(callback.copy_set_param("state", "0" * 32)).status_code == 403
    pending = dict(clinician.jar)
    assert "Alpha" in clinician.get(callback).text
    assert clinician.get(callback).status_code == 403
    clinician.jar = pending
    assert "redeeming the code failed" in clinician.get(callback).text


def test_a_disabled_user_is_refused_even_within_a_launch(clinician, record, database):
    leaver = {"claims": {"sub": "leaver"}}
    form = clinician.open(record, **leaver)
    accounts.disable(database, html.unescape(re.search(r'class="who">([^<]+)', form.text)[1]))
    assert clinician.get(form.url).status_code == 410
    assert clinician.open(record, **leaver).status_code == 403


def test_what_was_kept_goes_on_erasure_and_on_expiry(clinician, server, record, database):
    def kept():
        with database.connect() as connection:
            return set(connection.scalars(select(tables.launches.c.subject)))

    first, second = (clinician.open(record, each) for each in ("first", "second"))
    retention.erase(database, ["Patient/first"])
    assert "Patient/first" not in kept()
    assert [clinician.get(each.url).status_code for each in (first, second)] == [410, 200]
    with database.begin() as connection:
        connection.execute(tables.launches.update().values(expires_at=time.time()))
    assert clinician.get(second.url).status_code == 410
    server.process.wait_until(lambda: not kept())


def test_the_token_is_kept_nowhere_and_goes_nowhere_else(clinician, server, record, elsewhere):
    def leading_away(path, found):
        return found | {"link": [{"relation": "next", "url": f"{elsewhere.base}/{path}"}]}

    elsewhere.seen.clear()
    record.seen.clear()
    form = clinician.open(record, tamper=leading_away)
    assert "Test Alpha" in form.text
    assert elsewhere.seen == []
    seen = {path.rpartition("/")[2]: (headers, given) for path, headers, given in record.seen}
    assert seen["smart-configuration"][0]["Epic-Client-ID"] == CLIENT_ID
    scopes = seen["authorize"][1]["scope"].split()
    assert {"launch", "openid", "fhirUser", "patient/Observation.rs"} <= set(scopes)

    clinician.get("/launch", headers={"X-Request-ID": "the-last"})
    server.process.wait_until(lambda: "the-last" in server.process.log)
    files = b"".join(f.read_bytes() for f in server.settings.home.rglob("*") if f.is_file())
    assert b"launch.opened" in files
    traces = server.process.log.encode() + files + str(clinician.jar).encode()
    assert not any(secret.encode() in traces for secret in (*record.tokens, "Test Alpha"))
    assert not any(token in form.text for token in record.tokens)


@pytest.mark.parametrize(
    "setting",
    [
        {"frame_ancestors": "*"},
        {"frame_ancestors": "https://a.example;script-src"},
        {"frame_ancestors": "http://a.example"},
        {"smart_servers": {"http://a.example/fhir": {"client_id": "a"}}},
        {"smart_servers": {"https://a.example/fhir": {}}},
    ],
)
def test_an_unsafe_setting_is_refused(setting):
    with pytest.raises(UserError, match=f"CORISK_{next(iter(setting)).upper()}"):
        ServiceSettings(**setting)
