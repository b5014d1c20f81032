"""What happens around every request: its id, its log line, its metrics, and its errors."""

import time
from collections.abc import Awaitable
from typing import cast

from fastapi.exceptions import RequestValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from schemas.errors import Problem, RefusedError
from service.access.budget import REQUEST_BYTES
from service.core import Service
from service.http.requests import SCOPE_KEY, RequestState, begin
from service.runtime.callers import Caller
from service.runtime.logs import current_request_id, describe, log
from service.runtime.problems import ProblemError, as_problem
from service.runtime.waiting import Waited, current_wait

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_KEYED = ("/v1/", "/cds-services")
_FORWARDED = (b"x-forwarded-for", b"x-forwarded-proto")
_ANYONE = Caller("user", "")
_LARGE_REPLY_BYTES = 64 * 1024


class Gateway:
    """The outermost ASGI application."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service
        proxied = ProxyHeadersMiddleware(app, service.settings.trusted_proxies)  # type: ignore[arg-type]
        self._behind_proxy = cast(ASGIApp, proxied)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        scope[SCOPE_KEY] = state = begin(self.service, dict(scope["headers"]))
        current_request_id.set(state.id)
        current_wait.set(Waited())
        reply, form_bytes = _replying(state, send), 0
        try:
            if state.has_bad_id:
                raise ProblemError(400, "Keep X-Request-ID to 200 printable ASCII characters.")
            app = self.app if state.headers.keys().isdisjoint(_FORWARDED) else self._behind_proxy
            if scope["method"] == "POST" and not scope["path"].startswith(_KEYED):
                form_bytes = self._hold_form(state)
            await app(scope, receive, reply)
        except Exception as error:  # noqa: BLE001 - the server would log its text
            await _answer_error(error, scope, receive, reply)
        finally:
            if form_bytes:
                self.service.budget.give_back(_ANYONE, form_bytes)
            if state.caller:
                self.service.budget.give_back(state.caller, state.held_bytes)
            # A path or a query can hold a secret or a patient's value. A route's template cannot.
            route = getattr(scope.get("route"), "path", None) or "other"
            method = scope["method"] if scope["method"] in _METHODS else "other"
            seconds = time.perf_counter() - state.started
            self.service.request_log.add(
                state.id, method, route, state.status, seconds, state.caller
            )

    def _hold_form(self, state: RequestState) -> int:
        """A form is read before its user is known, so all large forms share one allowance."""
        most = self.service.settings.max_record_bytes
        size = min(most, int(state.headers.get(b"content-length", most)))
        if size <= REQUEST_BYTES:
            return 0
        self.service.budget.take(_ANYONE, size)
        return size


def answering_errors(app: ASGIApp) -> ASGIApp:
    """Answers errors as the gateway would, for middleware that lies between it and the routes."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            if scope["type"] != "http":
                raise
            await _answer_error(error, scope, receive, send)

    return guarded


async def _answer_error(error: Exception, scope: Scope, receive: Receive, send: Send) -> None:
    if isinstance(error, RequestValidationError):
        error = RefusedError(
            [Problem(str(f["loc"][-1]), "parameter", f"{f['msg']}.") for f in error.errors()]
        )
    problem, state = as_problem(error), scope[SCOPE_KEY]
    if problem.status == 500 and problem is not error:
        log.error("failed", describe(error))
    if not state.status:
        await problem.response(state.id)(scope, receive, send)


def _replying(state: RequestState, send: Send) -> Send:
    """Adds the request's id to a reply, notes its status, and waits for a large one to leave."""

    def send_reply(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            state.status = message["status"]
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", state.id.encode())]
        elif len(message.get("body", b"")) > _LARGE_REPLY_BYTES and not message.get("more_body"):
            return _send_and_wait(send, message)
        return send(message)

    return send_reply


async def _send_and_wait(send: Send, message: Message) -> None:
    """The server waits for the client before a further part, but not after the last."""
    await send({**message, "more_body": True})
    await send({"type": "http.response.body"})
