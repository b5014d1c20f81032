"""Signing up by invitation, signing in and signing out."""

import asyncio
import re
from contextlib import suppress
from functools import partial

from starlette.responses import Response

from schemas.errors import NotFoundError, UnavailableError, UserError
from schemas.text.messages import for_shell
from service.access import accounts, guessing
from service.access.digests import digest_of
from service.runtime.problems import ProblemError
from service.runtime.waiting import within
from service.web.visit import Visit, redirect

# It is kept in the cookie, which must stay small.
LONGEST_RETURN = 300
_OF_A_RESULT = re.compile(r"[0-9a-f-]{36}")
# Argon2 takes 64 MB and most of a core, which predictions need more.
_hashing = asyncio.Lock()


def ask_to_sign_in(visit: Visit) -> Response:
    """For a visitor without a session. A posted form waits in the sign-in page alone."""
    if visit.method == "POST":
        return _sign_in_page(visit, 403)
    if len(address := visit.own_address) <= LONGEST_RETURN:
        visit.session["return_to"] = address
    return redirect("/sign-in")


async def sign_out(visit: Visit) -> Response:
    """The browser forgets its session even while the database cannot.

    The forms' token is kept, so that open tabs go on working if the same user comes back.
    """
    token = visit.session.pop("token", "")
    with suppress(UnavailableError):
        await visit.service.query(accounts.sign_out, token)
    return redirect("/sign-in")


async def sign_in(visit: Visit) -> Response:
    if visit.method != "POST":
        return _sign_in_page(visit)
    return await try_password(visit) or redirect(visit.session.pop("return_to", "/"))


async def try_password(visit: Visit) -> Response | None:
    """Starts a session for the posted name and password, or returns the page that refuses."""
    _require_passwords(visit)
    service = visit.service
    name, password = visit.posted.get("name", ""), visit.posted.get("password", "")
    again = partial(_sign_in_page, visit, name=name)
    guessed_at = await service.query(accounts.guessed_at, name)
    async with within("Signing in"), _hashing:
        if not await service.query(guessing.may_try, guessed_at, visit.client_address):
            await service.query(accounts.record_refusal, name, "sign-in.locked-out")
            return again(429, error="Too many tries. Wait five minutes, then try again.")
        token = await service.query(accounts.sign_in, name, password)
        if token is None:
            await service.query(accounts.record_refusal, name, "sign-in.refused")
            return again(403, error="That name and password do not match an account.")
        await service.query(guessing.forgive, guessed_at)
    start_session(visit, name, token)
    return None


async def accept_invitation(visit: Visit) -> Response:
    _require_passwords(visit)
    service, token = visit.service, visit.path_params["token"]
    if (invited := await service.query(accounts.find_invitation, token)) is None:
        raise NotFoundError("This invitation has been used or has expired. Ask for a new one.")
    form = partial(
        visit.render, "invitation.html", invited=invited, shortest=accounts.SHORTEST_PASSWORD
    )
    if visit.method != "POST":
        return form()
    name, password = visit.posted.get("name", ""), visit.posted.get("password", "")
    if visit.posted.get("again", password) != password:
        return form(422, name=name, error="The two passwords differ. Type them again.")
    try:
        async with within("Signing up"), _hashing:
            session = await service.query(accounts.accept_invitation, token, name, password)
    except (NotFoundError, UnavailableError):
        raise
    except UserError as error:
        return form(422, name=name, error=for_shell(error))
    start_session(visit, invited or name, session)
    return redirect("/")


def _require_passwords(visit: Visit) -> None:
    if not visit.service.settings.has_passwords:
        raise ProblemError(403, "Passwords are off here. Use single sign-on.")


def start_session(visit: Visit, name: str, token: str) -> None:
    """Whoever used this browser before may know the forms' token, so a new user gets a new one."""
    user = digest_of(name.casefold())
    if visit.session.get("last_user") != user:
        visit.session.pop("csrf_token", None)
        # An address that names a result was the other user's.
        names_a_result = _OF_A_RESULT.search(visit.session.get("return_to", ""))
        if names_a_result and "last_user" in visit.session:
            del visit.session["return_to"]
    visit.session.update(token=token, last_user=user)


def _sign_in_page(visit: Visit, status: int = 200, **context: str) -> Response:
    return visit.render("sign_in.html", status, waiting=visit.waiting_form(), **context)
