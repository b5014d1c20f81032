"""What protects the pages, and what keeps a typed patient when a request cannot go through."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from starlette.responses import Response

from schemas.errors import UserError
from service.http.authentication import UnknownCallerError
from service.runtime.problems import ProblemError, as_problem
from service.web.signing_in import ask_to_sign_in, try_password
from service.web.visit import UNAVAILABLE, Interruption, Visit, is_https, redirect

Page: TypeAlias = Callable[[Visit], Awaitable[Response]]

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FORM = "application/x-www-form-urlencoded"
_EXPIRED = "This form has expired, or cookies are blocked. Go back, reload the page and try again."
_NEEDS_HTTPS = "Passwords and patients need HTTPS. Ask this service's operator for that address."
_FROM_ELSEWHERE = "Another site sent this form, so nothing was done."
_SIGNED_IN = Interruption(200, "You are signed in again. Check the values, then go on.")
_STALE = Interruption(403, "That page was out of date. Check the values, then go on.")
_PASSING = (429, 503)


def guarded(page: Page) -> Page:
    """Requires HTTPS and one of this site's own forms, and shows each foreseen error as a page."""

    async def guarded_page(visit: Visit) -> Response:
        try:
            if not is_https(visit) and visit.url.hostname not in _THIS_MACHINE:
                raise ProblemError(403, _NEEDS_HTTPS)
            if visit.method == "POST":
                _require_own_form(visit)
                await visit.read_posted()
            return await page(visit)
        except UnknownCallerError:
            return ask_to_sign_in(visit)
        except (ProblemError, UserError) as error:
            problem = as_problem(error)
        will_pass = problem.status in _PASSING
        response = visit.render(
            "error.html",
            problem.status,
            heading=problem.document()["title"],
            message=UNAVAILABLE if problem.status == 503 else problem.detail,
            retry=visit.own_address if will_pass else None,
            waiting=will_pass and visit.waiting_form(),
        )
        response.headers.update(problem.headers or {})
        return response

    return guarded_page


def _require_own_form(visit: Visit) -> None:
    """Another site's form comes without the cookie, and a page with a token would replace that."""
    if visit.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ProblemError(403, _FROM_ELSEWHERE)
    if not visit.headers.get("content-type", "").startswith(_FORM):
        raise ProblemError(415, "This address takes its own form. Programs use /v1.")


def protected(page: Page, *, trusts_browser: bool = False) -> Page:
    """Requires a valid token or, if it `trusts_browser`, its word that this site sent the form."""

    async def protected_page(visit: Visit) -> Response:
        is_own = trusts_browser and visit.headers.get("sec-fetch-site") == "same-origin"
        if not (is_own or await visit.has_token()):
            raise ProblemError(403, _EXPIRED)
        return await page(visit)

    return protected_page


def resumable(page: Page) -> Page:
    """Acts on a form that has a valid token. Any other is shown again for the user to confirm.

    The sign-in page posts here too, with the form that was waiting in it. A form that one user
    filled in is dropped when it arrives from another.
    """

    async def resumable_page(visit: Visit) -> Response:
        # The user has signed in through the provider in another tab, which may renew the token.
        if "resume" in visit.posted:
            visit.interruption = _SIGNED_IN
        elif not await visit.has_token():
            visit.interruption = _STALE
        elif "password" in visit.posted:
            if refusal := await try_password(visit):
                return refusal
            visit.interruption = _SIGNED_IN
        if "owner" in visit.posted and visit.posted["owner"] != (await visit.signed_in()).name:
            return redirect("/")
        return await page(visit)

    return resumable_page
