"""What happens around every request: its id, its log line, its metrics, and its errors."""

import re
import time
from random import getrandbits

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api import predict
from service.core import Service
from service.http.problems import ProblemError, as_problem
from service.http.requests import SCOPE_KEY, RequestState
from service.observability import metrics
from service.observability.logs import current_request_id, describe, log

_REQUEST_ID = re.compile(rb"[\x20-\x7e]{1,200}")
_PREDICT = re.compile(r"/v1/models/([^/]+)/predict")
_JSON = b"content-type", b"application/json"
_POLLED = frozenset(("/health/live", "/health/ready", "/metrics"))
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
_LARGE_REPLY_BYTES = 64 * 1024


class Gateway:
    """The outermost ASGI application."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, method, headers = time.perf_counter(), scope["method"], dict(scope["headers"])
        given = headers.get(b"x-request-id")
        chosen = given if given and _REQUEST_ID.fullmatch(given) else b"%032x" % getrandbits(128)
        scope[SCOPE_KEY] = state = RequestState(self.service, chosen.decode(), headers)
        current_request_id.set(state.id)
        try:
            if given and given != chosen:
                raise ProblemError(400, "Keep X-Request-ID to 200 printable ASCII characters.")
            if method == "POST" and (match := _PREDICT.fullmatch(scope["path"])):
                # FastAPI's layers would cost as much as the whole prediction.
                scope["route"] = predict.ONE_RECORD
                reply = await predict.answer_one(Request(scope, receive), match[1])
                state.status = 200
                head = [_JSON, (b"content-length", b"%d" % len(reply)), (b"x-request-id", chosen)]
                await send({"type": "http.response.start", "status": 200, "headers": head})
                await send({"type": "http.response.body", "body": reply})
            else:
                await self.app(scope, receive, _replying(state, send))
        except Exception as error:  # noqa: BLE001 - the server would log its text
            problem = as_problem(error)
            if problem.status == 500 and problem is not error:
                log.error("failed", describe(error))
            if not state.status:
                await problem.response(state.id)(scope, receive, _replying(state, send))
        finally:
            self._finish(scope, state, time.perf_counter() - started)

    def _finish(self, scope: Scope, state: RequestState, seconds: float) -> None:
        if state.caller:
            self.service.budget.give_back(state.caller, state.held_bytes)
        # A path or a query can hold a secret or a patient's value. A route's template cannot.
        route = getattr(scope.get("route"), "path", None) or "other"
        metrics.count_request(route, state.status, seconds)
        if state.status != 200 or route not in _POLLED:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            caller = str(state.caller) if state.caller else None
            self.service.request_log.add(state.id, method, route, state.status, seconds, caller)


def _replying(state: RequestState, send: Send) -> Send:
    """Adds the request's id to a reply, notes its status, and waits for a large one to leave."""

    async def send_reply(message: Message) -> None:
        if message["type"] == "http.response.start":
            state.status = message["status"]
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", state.id.encode())]
        elif len(message.get("body", b"")) > _LARGE_REPLY_BYTES and not message.get("more_body"):
            # The server waits for the client before a further part, but not after the last.
            await send({**message, "more_body": True})
            message = {"type": "http.response.body"}
        await send(message)

    return send_reply
