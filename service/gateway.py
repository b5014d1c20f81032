"""What happens around every request: its id, its log line, its metrics, and its errors."""

import re
import time
from random import randbytes

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service import metrics
from service.api import predict
from service.core import Service
from service.logs import current_request_id, describe, log
from service.problems import ProblemError, as_problem
from service.requests import header

_REQUEST_ID = re.compile(r"[\x20-\x7e]{1,200}")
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
        started, status = time.perf_counter(), 0
        given = header(scope, b"x-request-id")
        request_id = given if given and _REQUEST_ID.fullmatch(given) else randbytes(16).hex()
        current_request_id.set(request_id)
        scope["corisk.service"], scope["corisk.request_id"] = self.service, request_id
        mark = b"x-request-id", request_id.encode()

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), mark]
            await send(message)

        try:
            if given and given != request_id:
                raise ProblemError(400, "Keep X-Request-ID to 200 printable ASCII characters.")
            if scope["method"] == "POST" and (match := _PREDICT.fullmatch(scope["path"])):
                # FastAPI's layers would cost as much as the whole prediction.
                scope["route"] = predict.ONE_RECORD
                reply = await predict.answer_one(Request(scope, receive), match[1])
                status, headers = 200, [_JSON, (b"content-length", b"%d" % len(reply)), mark]
                await send({"type": "http.response.start", "status": status, "headers": headers})
                await send({"type": "http.response.body", "body": reply})
            else:
                await self.app(scope, receive, send_marked)
        except Exception as error:  # noqa: BLE001 - the server would log its text
            problem = as_problem(error)
            if problem.status == 500:
                log.error("failed", describe(error))
            if not status:
                await problem.response(request_id)(scope, receive, send_marked)
        finally:
            self._report(scope, status, time.perf_counter() - started)

    def _report(self, scope: Scope, status: int, seconds: float) -> None:
        # A path or a query can hold a secret or a patient's value. A route's template cannot.
        route = getattr(scope.get("route"), "path", None) or "other"
        metrics.count_request(route, status, seconds)
        if status != 200 or route not in _POLLED:
            self.service.request_log.add(
                {
                    "method": scope["method"] if scope["method"] in _METHODS else "other",
                    "route": route,
                    "status": status,
                    "ms": int(seconds * 1e5) / 100,
                    "caller": scope.get("corisk.caller"),
                }
            )
