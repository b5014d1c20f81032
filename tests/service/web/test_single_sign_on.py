import re
from contextlib import nullcontext

import pytest
from playwright.sync_api import expect

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.machine import free_port
from benchmarks.testbed.server import CORISK, environment_of, running, serving
from benchmarks.testbed.versions import new_home
from pipelines.graphs.equations import load_equation
from schemas.errors import UserError
from service.access import accounts
from service.access.code_flow import FlowError
from service.settings import ServiceSettings
from service.store.audit import events
from service.store.database import tables
from service.web.single_sign_on import CALLBACK, START, require_admission
from tests.support import glewlwyd as real
from tests.support.browser import PASSWORD, Visitor, chromium
from tests.support.compose import FILE as COMPOSE_FILE
from tests.support.provider import small_provider
from tests.support.record_system import new_key


@pytest.fixture(scope="module")
def provider():
    with small_provider() as started:
        yield started


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    """It starts while the provider is down."""
    home = new_home(tmp_path_factory.mktemp("sign-on"), load_equation("rf-cl"))
    provider.is_down = True
    given = {"oidc_issuer": provider.issuer, "oidc_client_id": "corisk"}
    with serving(home, **given, oidc_admit="Heart Team, nurses") as started:
        yield started


@pytest.fixture
def visitor(server, provider):
    provider.reset()
    with Visitor(base_url=server.url, trust_env=False, timeout=60) as client:
        yield client


def way_back(visitor, **query):
    return visitor.get(visitor.get(START, params=query).headers["location"]).headers["location"]


def is_signed_in(visitor):
    return visitor.get("/results").status_code == 200


def test_a_real_provider_admits_by_claim_beside_kept_passwords(tmp_path, server, database):
    with (
        real.glewlwyd(tmp_path) as provider,
        serving(
            server.settings,
            oidc_issuer=provider.issuer,
            oidc_client_id=real.CLIENT_ID,
            oidc_client_secret=real.SECRET,
            oidc_admit="heart@example.org",
            oidc_keep_passwords="true",
        ) as service,
        Visitor(base_url=service.url, trust_env=False, timeout=60) as visitor,
    ):
        provider.register(service.url + CALLBACK)
        for name, group, status in (("porter", "doors", 403), ("registrar", "heart", 303)):
            there = visitor.get(START).headers["location"]
            reply = visitor.get(provider.sign_in(name, f"{group}@example.org", there))
            assert reply.status_code == status, reply.text
            assert is_signed_in(visitor) == (status == 303)
        assert '"who">registrar (' in visitor.get("/").text
        visitor.join(database, "registrar")
        assert '"who">registrar<' in visitor.get("/").text
        # The same database and cookie, at the service that does not keep passwords.
        assert visitor.get(f"{server.url}/results").status_code == 303
        assert real.SECRET not in service.process.log


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://other.example"}, "InvalidIssuer"),
        ({"aud": "another client"}, "InvalidAudience"),
        ({"aud": ["corisk", "other"], "azp": "other"}, "another client"),
        ({"nonce": "another"}, "another nonce"),
        ({"exp": 1_000_000}, "ExpiredSignature"),
        ({"sub": ""}, "subject"),
        ({"groups": None}, "no claim groups"),
        ({"groups": ["Heart", "Team"]}, "no value that admits"),
        ({}, "InvalidSignature"),
    ],
)
def test_a_wrong_token_is_refused(visitor, provider, database, claims, cause):
    provider.claims, provider.key = claims, provider.key if claims else new_key()
    reply = visitor.get(way_back(visitor))
    assert (reply.status_code, is_signed_in(visitor)) == (403, False)
    assert cause in reply.text
    event = events.history(database)[-1]
    assert cause in event["detail"]
    assert event["target"].startswith("Doctor (" if "groups" in claims else provider.issuer)


def test_a_wrong_state_and_a_replayed_code_are_refused(visitor):
    first, second = way_back(visitor), way_back(visitor)
    code = first.partition("&")[0]
    assert visitor.get(f"{code}&state=other").status_code == 403
    with Visitor(base_url=visitor.base_url, trust_env=False) as other_browser:
        assert other_browser.get(first).status_code == 403
    assert visitor.get(first).status_code == 303
    visitor.post("/sign-out", data={"csrf_token": visitor.token("/")})
    assert visitor.get(first).status_code == 403
    replayed = visitor.get(f"{code}&{second.partition('&')[2]}")
    assert (replayed.status_code, "redeeming the code" in replayed.text) == (403, True)
    assert not is_signed_in(visitor)


def test_a_sealed_form_is_not_taken_for_a_sign_in_that_was_begun(visitor, server):
    typed = {"redirect_uri": server.url + CALLBACK, "kept": "/", "state": "a"}
    sealed = re.search(r'name="sealed" value="([^"]+)"', visitor.post("/results", data=typed).text)
    cookie = {"Cookie": f"corisk-sign-in-a={sealed[1]}"}
    assert "not begun in this browser" in visitor.get(f"{CALLBACK}?state=a", headers=cookie).text


@pytest.mark.parametrize(
    ("claims", "name", "admits"),
    [
        ({"roles": "a"}, "roles", True),
        ({"roles": "ab"}, "roles", False),
        ({"roles": {"a": 1}}, "roles", False),
        ({"roles": []}, "roles", False),
        ({"realm_access": {"roles": ["b", "a"]}}, "realm_access.roles", True),
        ({"realm_access": "a"}, "realm_access.roles", False),
        ({"https://example.org/roles": ["a"]}, "https://example.org/roles", True),
    ],
)
def test_admission(claims, name, admits):
    with nullcontext() if admits else pytest.raises(FlowError):
        require_admission(claims, name, ("a",))


def test_no_worker_starts_without_admitting_values(server):
    given = {"oidc_issuer": "https://login.example", "oidc_client_id": "a", "oidc_admit": " , "}
    command = [*CORISK, "serve", f"--port={free_port()}", "--workers=2"]
    with running(command, environment_of(server.settings, **given)) as process:
        assert process.popen.wait(60) == 2
        assert "CORISK_OIDC_ADMIT" in process.log


def test_empty_settings_are_unset_and_a_provider_stops_invitations(monkeypatch):
    usual = ServiceSettings()
    for name in ServiceSettings.model_fields:
        if name.startswith(("oidc_", "smart_", "frame_")):
            monkeypatch.setenv(f"CORISK_{name.upper()}", "")
            assert f"${{CORISK_{name.upper()}:-}}" in COMPOSE_FILE.read_text()
    assert ServiceSettings() == usual
    monkeypatch.setenv("CORISK_OIDC_ISSUER", "https://login.example")
    assert "CORISK_OIDC_KEEP_PASSWORDS" in corisk("users", "invite", "someone").err


def test_two_tabs_each_return_to_their_own_page_and_never_to_another_site(visitor):
    wanted = {"/results": "/results", "/models/rf-cl?a=b": "/models/rf-cl?a=b"}
    wanted |= {"//other.example": "/", "/\\other.example": "/", "https://other.example": "/"}
    begun = [way_back(visitor, to=to) for to in wanted]
    assert [visitor.get(back).headers["location"] for back in begun] == list(wanted.values())
    assert list(visitor.cookies) == ["corisk"]


def test_a_provider_that_is_down_ends_no_session(visitor, provider):
    visitor.get(way_back(visitor))
    begun, provider.is_down = way_back(visitor), True
    for reply in (visitor.get(START), visitor.get(begun)):
        assert reply.status_code == 502
        assert "provider is not working" in reply.text
    assert is_signed_in(visitor)


def test_passwords_invitations_and_their_sessions_are_off(visitor, provider, database):
    token = accounts.accept_invitation(database, accounts.invite(database, "old"), "", PASSWORD)
    assert accounts.user_of(database, token, provider.issuer, has_passwords=True) == "old"
    assert accounts.user_of(database, token, provider.issuer, has_passwords=False) is None
    assert 'type="password"' not in visitor.get("/sign-in").text
    assert visitor.submit("/sign-in", name="old", password=PASSWORD).status_code == 403
    assert visitor.get(f"/invitation/{accounts.invite(database, 'new')}").status_code == 403
    assert not is_signed_in(visitor)


def test_a_providers_account_has_no_password_and_can_be_disabled(visitor, provider, database):
    provider.claims = {"sub": "leaver", "name": "Leaver"}
    visitor.get(way_back(visitor))
    [name] = (user["name"] for user in accounts.listing(database) if "Leaver" in user["name"])
    last = events.history(database)[-1]
    assert (last["action"], last["target"]) == ("user.signed-in", name)
    with pytest.raises(UserError, match="cannot have a password"):
        accounts.invite(database, name.upper())
    assert accounts.sign_in(database, name, "") is None
    accounts.disable(database, name)
    assert not is_signed_in(visitor)
    assert "disabled" in visitor.get(way_back(visitor)).text
    accounts.enable(database, name)
    assert visitor.get(way_back(visitor)).status_code == 303


def test_a_flood_of_refusals_is_one_event(visitor, database):
    visitor.get(CALLBACK)
    before = events.history(database)
    for number in range(20):
        visitor.get(CALLBACK, params={"state": number, "error": f"typed {number}"})
    after = events.history(database)
    assert len(after) == len(before)
    assert sum(e["count"] or 0 for e in after) == sum(e["count"] or 0 for e in before) + 20


@pytest.mark.usefixtures("visitor")
def test_a_form_waits_while_its_user_signs_in_again(server, database):
    with chromium() as browser:
        page = browser.new_context().new_page()
        page.goto(f"{server.url}/models/rf-cl")
        page.get_by_role("link", name="Use single sign-on").click()
        page.locator("[name='value.age']").fill("61")
        with database.begin() as connection:
            connection.execute(tables.sessions.update().values(seen_at=0))
        page.locator("[data-keep]").evaluate("form => form.submit()")
        with page.context.expect_page() as opened:
            page.get_by_role("link", name="in a new tab").click()
        opened.value.get_by_role("heading", name="You are signed in").wait_for()
        page.get_by_role("button", name="Go on with the form").click()
        page.get_by_text("You are signed in again").wait_for()
        expect(page.locator("[name='value.age']")).to_have_value("61")
