"""The pages of one launch. Its id is in each address, and its key in a cookie of its own."""

import re
from collections.abc import Sequence

from starlette.responses import Response

from schemas.definition import SUBJECT
from schemas.errors import NotFoundError
from service.access.digests import digest_of
from service.http.requests import state_of
from service.models import Loaded
from service.runtime.callers import Caller
from service.runtime.problems import ProblemError
from service.store import launches
from service.web import assessing
from service.web.guards import Page
from service.web.visit import POLICY, Visit

AGAIN = "Open corisk again from the patient's chart."
ID = re.compile(r"[0-9a-f]{32}")
_ENDED = f"This launch has ended, or was opened in another browser. {AGAIN}"
_NOT_ITS_FORM = f"That form is not from this patient's page, so nothing was done. {AGAIN}"


def cookie_of(visit: Visit, launch_id: str) -> str:
    return visit.cookies.get(_cookie_name(launch_id), "") if ID.fullmatch(launch_id) else ""


def with_cookie(response: Response, launch_id: str, value: str, seconds: int) -> Response:
    """No other kind of cookie comes back from another site's frame."""
    # Starlette's `set_cookie` can write Partitioned only from Python 3.14.
    flags = f"Max-Age={seconds}; Path=/; HttpOnly; SameSite=None; Secure; Partitioned"
    response.headers.append("Set-Cookie", f"{_cookie_name(launch_id)}={value}; {flags}")
    return response


def _cookie_name(launch_id: str) -> str:
    return f"__Host-launch-{launch_id}"


def framed(page: Page, ancestors: Sequence[str]) -> Page:
    """Lets the listed origins embed a page. It never sees the site's own session."""

    async def framed_page(visit: Visit) -> Response:
        key = cookie_of(visit, visit.path_params.get("launch", ""))
        # The forms' token follows from the key, so no launch takes another's form.
        visit.scope["session"], visit.is_launched = {"csrf_token": digest_of(key)}, True
        response = await page(visit)
        if ancestors:
            response.headers["Content-Security-Policy"] = POLICY.format(" ".join(ancestors))
        return response

    return framed_page


def in_launch(page: Page) -> Page:
    """Shows a page to the user of the launch in its address, in the browser that opened it."""

    async def launched_page(visit: Visit) -> Response:
        key = cookie_of(visit, launch_id := visit.path_params["launch"])
        if not key or not (launch := await visit.service.query(launches.find, launch_id, key)):
            raise ProblemError(410, _ENDED)
        visit.launch, state_of(visit).caller = launch, (user := Caller("user", launch.user))
        if visit.method == "POST":
            visit.posted[SUBJECT] = launch.subject
        visit.service.rates.admit(user)
        if not await visit.has_token():
            raise ProblemError(403, _NOT_ITS_FORM)
        return await page(visit)

    return launched_page


async def form(visit: Visit) -> Response:
    assert visit.launch
    if visit.launch.is_dead:
        message = "The chart records this patient as dead, so no risk or advice is given."
        return visit.render("error.html", heading="Not assessed", message=message)
    return await assessing.form_page(visit, served(visit, visit.launch.opens), "care")


async def end(visit: Visit) -> Response:
    """Forgets what the chart gave. The results stay in the audit log."""
    await visit.service.query(launches.end, launch_id := visit.path_params["launch"])
    visit.launch = None
    response = visit.render("error.html", heading="Closed", message="You can close this window.")
    return with_cookie(response, launch_id, "", 0)


def served(visit: Visit, name: str) -> Loaded:
    """The version in service of a pathway or a model."""
    models = visit.service.models
    if found := models.pathways.get(name) or models.champions.get(name):
        return found
    raise NotFoundError("The pathway or model to open is not served. Tell this service's operator.")
