"""What happens around every request: its id, its log line, its metrics, and its errors."""

import re
import time
from random import getrandbits

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api import predict
from service.core import Service
from service.http.problems import ProblemError, as_problem
from service.observability import metrics
from service.observability.logs import current_request_id, describe, log

_REQUEST_ID = re.compile(rb"[\x20-\x7e]{1,200}")
_PREDICT = re.compile(r"/v1/models/([^/]+)/predict")
_JSON = b"content-type", b"application/json"
_POLLED = frozenset(("/health/live", "/health/ready", "/metrics"))
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started, method = time.perf_counter(), scope["method"]
        # Much quicker to look in than Starlette's `headers`.
        scope["corisk.headers"] = headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        chosen = given if given and _REQUEST_ID.fullmatch(given) else b"%032x" % getrandbits(128)
        scope["corisk.service"] = self.service
        scope["corisk.request_id"] = request_id = chosen.decode()
        current_request_id.set(request_id)
        mark = b"x-request-id", chosen
        try:
            if given and given != chosen:
                raise ProblemError(400, "Keep X-Request-ID to 200 printable ASCII characters.")
            if method == "POST" and (match := _PREDICT.fullmatch(scope["path"])):
                # FastAPI's layers would cost as much as the whole prediction.
                scope["route"] = predict.ONE_RECORD
                reply = await predict.answer_one(Request(scope, receive), match[1])
                scope["corisk.status"] = 200
                head = [_JSON, (b"content-length", b"%d" % len(reply)), mark]
                await send({"type": "http.response.start", "status": 200, "headers": head})
                await send({"type": "http.response.body", "body": reply})
            else:
                await self.app(scope, receive, _marking(scope, send, mark))
        except Exception as error:  # noqa: BLE001 - the server would log its text
            problem = as_problem(error)
            if problem.status == 500:
                log.error("failed", describe(error))
            if "corisk.status" not in scope:
                await problem.response(request_id)(scope, receive, _marking(scope, send, mark))
        finally:
            seconds, status = time.perf_counter() - started, scope.get("corisk.status", 0)
            # A path or a query can hold a secret or a patient's value. A route's template cannot.
            route = getattr(scope.get("route"), "path", None) or "other"
            metrics.count_request(route, status, seconds)
            if status != 200 or route not in _POLLED:
                method = method if method in _METHODS else "other"
                caller = scope.get("corisk.caller")
                self.service.request_log.add(request_id, method, route, status, seconds, caller)


def _marking(scope: Scope, send: Send, mark: tuple[bytes, bytes]) -> Send:
    """Adds the request's id to its reply, and notes the status."""

    async def send_marked(message: Message) -> None:
        if message["type"] == "http.response.start":
            scope["corisk.status"] = message["status"]
            message["headers"] = [*message.get("headers", ()), mark]
        await send(message)

    return send_marked
