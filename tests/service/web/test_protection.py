import re

import httpx
import pytest

from service.access import accounts
from tests.support.browser import PASSWORD


class Visitor(httpx.Client):
    def submit(self, path, **entries):
        token = re.search(r'name="csrf_token" value="([^"]+)"', self.get(path).text)[1]
        return self.post(path, data={"csrf_token": token, **entries})


@pytest.fixture
def visitor(server):
    with Visitor(base_url=server.url) as client:
        yield client


def join(visitor, database, name):
    joined = visitor.submit(f"/invitation/{accounts.invite(database, name)}", password=PASSWORD)
    assert joined.status_code == 303
    return joined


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
    join(visitor, database, "page only")
    assert visitor.get("/v1/models").status_code == 401


def test_a_post_without_the_forms_token_is_refused(visitor, database):
    join(visitor, database, "forged upon")
    visitor.get("/")
    for path in ("/sign-out", "/models/framingham", "/sign-in"):
        assert visitor.post(path, data={"csrf_token": "guess"}).status_code == 403
        assert visitor.post(path, json=[1]).status_code == 415
    assert visitor.get("/").status_code == 200


def test_a_copied_cookie_dies_with_its_session(visitor, database):
    cookie = join(visitor, database, "leaver").headers["set-cookie"]
    assert "httponly" in cookie
    assert "samesite=lax" in cookie
    token = re.search(r'name="csrf_token" value="([^"]+)"', visitor.get("/").text)[1]
    visitor.post("/sign-out", data={"csrf_token": token})
    assert visitor.get("/", headers={"Cookie": cookie.partition(";")[0]}).status_code == 303


def test_other_hosts_need_https_and_get_a_secure_cookie(visitor):
    host = {"Host": "corisk.example"}
    assert visitor.get("/sign-in", headers=host).status_code == 403
    proxied = visitor.get("/sign-in", headers=host | {"X-Forwarded-Proto": "https"})
    assert re.fullmatch("__Host-corisk=.*; secure", proxied.headers["set-cookie"])


def test_guessing_is_throttled_for_that_name_alone(visitor, database):
    for name in ("guessed at", "bystander"):
        join(visitor, database, name)
    guesses = [visitor.submit("/sign-in", name="guessed at", password=f"{i}") for i in range(6)]
    assert [guess.status_code for guess in guesses] == [403] * 5 + [429]
    assert visitor.submit("/sign-in", name="guessed at", password=PASSWORD).status_code == 429
    assert visitor.submit("/sign-in", name="bystander", password=PASSWORD).status_code == 303


def test_a_result_is_its_users_alone(visitor, database, server):
    join(visitor, database, "first")
    example = server.example("cleveland")
    entries = {f"value.{name}": str(value).lower() for name, value in example.items()}
    address = visitor.submit("/models/cleveland", **entries).headers["location"]
    assert visitor.get(address).headers["cache-control"] == "no-store"
    join(visitor, database, "second")
    assert visitor.get(address).status_code == 404
