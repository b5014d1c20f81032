"""Signing up by invitation, signing in and signing out."""

import asyncio
import re
from contextlib import suppress
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from schemas.errors import NotFoundError, UnavailableError, UserError
from schemas.text.messages import for_shell
from service.access import accounts, guessing
from service.access.digests import digest_of
from service.http.requests import service_of
from service.runtime.problems import ProblemError
from service.runtime.waiting import within
from service.web.pages import kept_texts, own_address, posted_texts, redirect, render

# It is kept in the cookie, which must stay small.
LONGEST_RETURN = 300
_OF_A_RESULT = re.compile(r"[0-9a-f-]{36}")


async def ask_to_sign_in(request: Request) -> Response:
    """For a visitor without a session. A posted form waits in the sign-in page alone."""
    if request.method == "POST":
        return await _sign_in_page(request, 403)
    if len(address := own_address(request)) <= LONGEST_RETURN:
        request.session["return_to"] = address
    return redirect("/sign-in")


async def sign_out(request: Request) -> Response:
    """The browser forgets its session even while the database cannot.

    The forms' token is kept, so that open tabs go on working if the same user comes back.
    """
    token = request.session.pop("token", "")
    with suppress(UnavailableError):
        await service_of(request).query(accounts.sign_out, token)
    return redirect("/sign-in")


class SigningIn:
    """The pages that check passwords."""

    def __init__(self) -> None:
        # Argon2 takes 64 MB and most of a core, which predictions need more.
        self._hashing = asyncio.Lock()

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return await _sign_in_page(request)
        return await self.attempt(request) or redirect(request.session.pop("return_to", "/"))

    async def attempt(self, request: Request) -> Response | None:
        """Starts a session for the posted name and password, or returns the page that refuses."""
        _require_passwords(request)
        service, posted = service_of(request), await posted_texts(request)
        name, password = posted.get("name", ""), posted.get("password", "")
        again = partial(_sign_in_page, request, name=name)
        guessed_at = await service.query(accounts.guessed_at, name)
        async with within("Signing in"), self._hashing:
            if not await service.query(guessing.may_try, guessed_at, address_of(request)):
                await service.query(accounts.record_refusal, name, "sign-in.locked-out")
                return await again(429, error="Too many tries. Wait five minutes, then try again.")
            token = await service.query(accounts.sign_in, name, password)
            if token is None:
                await service.query(accounts.record_refusal, name, "sign-in.refused")
                return await again(403, error="That name and password do not match an account.")
            await service.query(guessing.forgive, guessed_at)
        start_session(request, name, token)
        return None

    async def accept_invitation(self, request: Request) -> Response:
        _require_passwords(request)
        service, token = service_of(request), request.path_params["token"]
        invitation = await service.query(accounts.find_invitation, token)
        if invitation is None:
            raise NotFoundError("This invitation has been used or has expired. Ask for a new one.")
        form = partial(
            render,
            request,
            "invitation.html",
            invited=invitation.name,
            shortest=accounts.SHORTEST_PASSWORD,
        )
        if request.method != "POST":
            return form()
        posted = await posted_texts(request)
        name, password = posted.get("name", ""), posted.get("password", "")
        if posted.get("again", password) != password:
            return form(422, name=name, error="The two passwords differ. Type them again.")
        try:
            async with self._hashing:
                session = await service.query(accounts.accept_invitation, token, name, password)
        except (NotFoundError, UnavailableError):
            raise
        except UserError as error:
            return form(422, name=name, error=for_shell(error))
        start_session(request, invitation.name or name, session)
        return redirect("/")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _require_passwords(request: Request) -> None:
    if not service_of(request).settings.has_passwords:
        raise ProblemError(403, "Passwords are off here. Use single sign-on.")


def start_session(request: Request, name: str, token: str) -> None:
    """Whoever used this browser before may know the forms' token, so a new user gets a new one."""
    user = digest_of(name.casefold())
    if request.session.get("last_user") != user:
        request.session.pop("csrf_token", None)
        # An address that names a result was the other user's.
        names_a_result = _OF_A_RESULT.search(request.session.get("return_to", ""))
        if names_a_result and "last_user" in request.session:
            del request.session["return_to"]
    request.session.update(token=token, last_user=user)


async def _sign_in_page(request: Request, status: int = 200, **context: str) -> Response:
    kept, action = await kept_texts(request), own_address(request)
    settings = service_of(request).settings
    return render(
        request,
        "sign_in.html",
        status,
        kept=kept,
        action=action,
        has_provider=settings.has_provider,
        has_passwords=settings.has_passwords,
        return_to=request.session.get("return_to", "/"),
        **context,
    )
