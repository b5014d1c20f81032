import re

import pytest

from benchmarks.testbed.commands import corisk
from service.access import accounts, guessing
from service.store.audit import events
from tests.support.browser import PASSWORD, Visitor


@pytest.fixture
def visitor(server):
    with Visitor(base_url=server.url) as client:
        yield client


@pytest.mark.parametrize(
    "path",
    ["/", "/results", "/results/1", "/models/framingham"]
    + [f"/models/framingham/{tab}" for tab in ("example", "report", "report.html", "monitoring")],
)
def test_pages_need_a_user_and_a_key_will_not_do(server, path):
    assert server.get(path).headers["location"] == "/sign-in"


def test_a_page_is_counted_under_its_route_without_its_secret(visitor):
    visitor.get("/invitation/some-secret")
    metrics = visitor.get("/metrics").text
    assert 'route="/invitation/{token}"' in metrics
    assert "some-secret" not in metrics


def test_a_session_opens_no_api_route(visitor, database):
    visitor.join(database, "page only")
    assert visitor.get("/v1/models").status_code == 401


def test_a_post_without_the_forms_token_is_refused(visitor, database):
    visitor.join(database, "forged upon")
    visitor.get("/")
    for path in ("/sign-out", "/models/framingham", "/sign-in"):
        assert visitor.post(path, data={"csrf_token": "guess"}).status_code == 403
        assert visitor.post(path, json=[1]).status_code == 415
    assert visitor.get("/").status_code == 200


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_another_sites_form_does_nothing_even_with_the_token(visitor, database, site):
    visitor.join(database, f"{site} target")
    form, sent = {"csrf_token": visitor.token("/")}, {"Sec-Fetch-Site": site}
    assert visitor.post("/sign-out", data=form, headers=sent).status_code == 403
    assert visitor.get("/").status_code == 200
    # A browser holds the cookie back, and a new one would sign the user out.
    visitor.cookies.clear()
    assert "set-cookie" not in visitor.post("/models/rf-cl", data=form, headers=sent).headers


def test_a_token_from_before_a_user_came_is_of_no_use(visitor, database):
    visitor.join(database, "day shift")
    visitor.post("/sign-out", data=(form := {"csrf_token": visitor.token("/")}))
    visitor.join(database, "night shift")
    assert visitor.post("/sign-out", data=form).status_code == 403


def test_a_copied_cookie_dies_with_its_session(visitor, database):
    cookie = visitor.join(database, "leaver").headers["set-cookie"]
    assert "httponly" in cookie
    assert "samesite=lax" in cookie
    visitor.post("/sign-out", data={"csrf_token": visitor.token("/")})
    assert visitor.get("/", headers={"Cookie": cookie.partition(";")[0]}).status_code == 303


def test_other_hosts_need_https_and_get_a_secure_cookie(visitor):
    host = {"Host": "corisk.example"}
    assert visitor.get("/sign-in", headers=host).status_code == 403
    proxied = visitor.get("/sign-in", headers=host | {"X-Forwarded-Proto": "https"})
    assert re.fullmatch("__Host-corisk=.*; secure", proxied.headers["set-cookie"])


def test_guessing_is_throttled_for_that_name_alone(visitor, database):
    for name in ("guessed at", "bystander"):
        visitor.join(database, name)
    guesses = [visitor.submit("/sign-in", name="guessed at", password=f"{i}") for i in range(6)]
    assert [guess.status_code for guess in guesses] == [403] * 5 + [429]
    assert visitor.submit("/sign-in", name="Guessed At", password=PASSWORD).status_code == 429
    assert visitor.submit("/sign-in", name="bystander", password=PASSWORD).status_code == 303
    visitor.join(database, "guessed at")  # a reset lifts it
    assert visitor.submit("/sign-in", name="guessed at", password=PASSWORD).status_code == 303


def test_a_result_is_its_users_alone(visitor, database, server):
    visitor.join(database, "first")
    address = visitor.assess("rf-cl", server.example("rf-cl")).headers["location"]
    assert visitor.get(address).headers["cache-control"] == "no-store"
    visitor.join(database, "second")
    assert visitor.get(address).status_code == 404
    assert visitor.get(f"/models/cacs-cl?from={address.rpartition('/')[2]}").status_code == 404


def test_a_form_without_its_token_is_shown_again_and_not_acted_on(visitor, database):
    visitor.join(database, "stale")
    shown = visitor.post("/models/rf-cl", data={"csrf_token": "old", "value.age": "61"})
    assert (shown.status_code, 'value="61"' in shown.text) == (403, True)
    assert "Nothing yet" in visitor.get("/results").text


def test_signing_in_returns_to_the_page_that_was_asked_for(visitor, database):
    visitor.join(database, "returner")
    visitor.cookies.clear()
    visitor.get(asked := "/models/score2/monitoring?version=1")
    assert (
        visitor.submit("/sign-in", name="RETURNER", password=PASSWORD).headers["location"] == asked
    )


def test_a_password_that_is_typed_twice_must_match(visitor, database):
    link = f"/invitation/{accounts.invite(database, 'mistyper')}"
    assert "differ" in visitor.submit(link, password=PASSWORD, again=f"{PASSWORD}s").text


def test_an_invitation_names_the_port_that_is_served(server, monkeypatch):
    monkeypatch.setenv("CORISK_HOME", str(server.settings.home))
    assert corisk("users", "invite", "ward").out.startswith(f"{server.url}/invitation/")


def test_an_unknown_address_is_a_page_for_a_browser_only(visitor):
    as_browser = {"Accept": "text/html,*/*"}
    answers = [visitor.get(path, headers=as_browser) for path in ("/no/such", "/v1/no")]
    answers.append(visitor.get("/no/such"))
    assert [(each.status_code, "html" in each.headers["content-type"]) for each in answers] == [
        (404, True),
        (404, False),
        (404, False),
    ]


def test_a_waiting_form_can_be_read_by_its_owner_alone(visitor, database):
    typed = {"owner": "waiter", "value.age": "61.75"}
    waiting = visitor.post(path := "/pathways/esc-lipids", data=typed).text
    assert "61.75" not in waiting
    sealed = re.search(r'name="sealed" value="([^"]+)"', waiting)[1]
    visitor.join(database, "onlooker")
    assert visitor.submit(path, sealed=sealed, owner="onlooker").headers["location"] == "/"
    visitor.join(database, "waiter")
    assert 'value="61.75"' in visitor.submit(path, sealed=sealed).text


def test_guesses_count_across_workers_and_leave_events_without_typed_text(visitor, database):
    visitor.join(database, "watched")
    assert visitor.submit("/sign-in", name="watched", password=PASSWORD).status_code == 303
    for _ in range(3):  # as another worker would
        assert guessing.may_try(database, accounts.guessed_at(database, "watched"), "elsewhere")
    guesses = [visitor.submit("/sign-in", name="WATCHED", password="typed") for _ in range(5)]
    assert [guess.status_code for guess in guesses] == [403] * 2 + [429] * 3
    visitor.submit("/sign-in", name="typed", password="typed")
    history = events.history(database)
    assert [(e["action"], e["count"]) for e in history if e["target"] == "watched"][-3:] == [
        ("user.signed-in", 1),
        ("sign-in.refused", 2),
        ("sign-in.locked-out", 3),
    ]
    assert "typed" not in str(history)
