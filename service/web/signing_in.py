"""Signing up by invitation, signing in and signing out."""

import asyncio
from functools import partial

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.requests import Request
from starlette.responses import Response

from schemas.errors import NotFoundError, UnavailableError, UserError
from service.access import accounts
from service.access.digests import digest_of
from service.http.requests import service_of
from service.web.pages import posted_texts, redirect, render

TRIES_FOR_A_NAME = parse("5 per 5 minutes")
FAILURES_FROM_AN_ADDRESS = parse("50 per 5 minutes")


class SigningIn:
    def __init__(self) -> None:
        self._throttle = MovingWindowRateLimiter(MemoryStorage())
        # Argon2 takes 64 MB and most of a core, which predictions need more.
        self._hashing = asyncio.Lock()

    async def sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return render(request, "sign_in.html")
        posted = await posted_texts(request)
        name = accounts.tidy_name(posted.get("name", ""))
        again = partial(render, request, "sign_in.html", name=name)
        by_name = TRIES_FOR_A_NAME, digest_of(name)
        by_address = FAILURES_FROM_AN_ADDRESS, request.client.host if request.client else ""
        async with self._hashing:
            if not (self._throttle.test(*by_address) and self._throttle.hit(*by_name)):
                return again(429, error="Too many tries. Wait five minutes, then try again.")
            password = posted.get("password", "")
            token = await service_of(request).query(accounts.sign_in, name, password)
            if token is None:
                self._throttle.hit(*by_address)
                return again(403, error="That name and password do not match an account.")
        self._throttle.clear(*by_name)
        return _start_session(request, token)

    async def sign_out(self, request: Request) -> Response:
        await service_of(request).query(accounts.sign_out, request.session.get("token", ""))
        request.session.clear()
        return redirect("/sign-in")

    async def accept_invitation(self, request: Request) -> Response:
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
        try:
            async with self._hashing:
                session = await service.query(accounts.accept_invitation, token, name, password)
        except (NotFoundError, UnavailableError):
            raise
        except UserError as error:
            return form(422, name=name, error=str(error))
        return _start_session(request, session)


def _start_session(request: Request, token: str) -> Response:
    request.session.clear()
    request.session["token"] = token
    return redirect("/")
