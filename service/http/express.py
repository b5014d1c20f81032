"""The short way to a single prediction.

Through ASGI and FastAPI, a request costs several times what its prediction does. So a small, plain
request, from a known key and for a loaded model, goes from the parser straight to the predictor. It
meets the same rules, by the same functions. Whatever might have to wait takes the ordinary route.
"""

import asyncio
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar

from msgspec import Struct

from schemas.errors import RefusedError
from service.access.budget import REQUEST_BYTES
from service.access.digests import digest_of
from service.api.parameters import read_query
from service.api.predict import ONE_RECORD, PredictQuery
from service.audit import Origin
from service.core import Service
from service.http.authentication import admit, bearer_token, require_key_in_use
from service.http.gateway import finish, problem_for
from service.http.parsing import parse_json
from service.http.requests import RequestState, begin
from service.models import LoadedModel

# The status, the header lines, the body, and whether to keep the connection.
Send = Callable[[int, bytes, bytes, bool], None]

_URL = re.compile(rb"/v1/models/([\w.-]{1,100})/predict(?:\?([\w=&]{0,100}))?")
_NOT_PLAIN = frozenset((b"content-encoding", b"expect", b"idempotency-key", b"upgrade"))
_OK = b"content-type: application/json\r\nx-request-id: %b\r\n"


class ExpressRequest(Struct):
    """One request. For uvicorn it stands in for a request cycle, whose attributes follow `send`."""

    state: RequestState
    model: LoadedModel
    explain: bool
    send: Send
    body: bytes = b""
    keep_alive: bool = True
    response_complete: bool = False
    disconnected: bool = False
    response_started: ClassVar = False
    scope: ClassVar = None
    message_event: ClassVar = asyncio.Event()

    def answer(self) -> None:
        """Called once the whole body has come."""
        state = self.state
        try:
            origin = Origin(admit(state, require_key_in_use(state)), state.id)
            record = parse_json(self.body.removeprefix(BOM_UTF8))
            reply = state.service.predict(self.model, record, origin, self.explain)
            reply.add_done_callback(self._answered)
        except Exception as error:  # noqa: BLE001 - it becomes the reply
            self._fail(error)

    def _answered(self, reply: asyncio.Future[bytes]) -> None:
        if error := reply.exception():
            self._fail(error)
        else:
            self._end(200, _OK % self.state.id.encode(), reply.result())

    def _fail(self, error: BaseException) -> None:
        response = problem_for(self.state, error).response(self.state.id)
        response.headers["x-request-id"] = self.state.id
        del response.headers["content-length"]
        headers = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
        self._end(response.status_code, headers, bytes(response.body))

    def _end(self, status: int, headers: bytes, body: bytes) -> None:
        self.response_complete, self.state.status = True, status
        finish(self.state, "POST", ONE_RECORD)
        self.send(status, headers, body, self.keep_alive)


def express_request(
    service: Service, url: bytes, fields: list[tuple[bytes, bytes]], send: Send
) -> ExpressRequest | None:
    """For a POST with this URL and these headers, if it can go the short way."""
    headers = dict(fields)
    target = _target(url, headers.get(b"authorization", b""))
    size = int(headers.get(b"content-length", 0))
    is_small = 0 < size <= REQUEST_BYTES and size <= service.settings.max_record_bytes
    if not (target and is_small and _NOT_PLAIN.isdisjoint(headers)):
        return None
    state = begin(service, headers)
    name, version, explain, state.key_sha256 = target
    model = service.models.loaded(name, version)
    if model and state.key_sha256 in service.keys.in_use and not state.has_bad_id:
        return ExpressRequest(state, model, explain, send)
    return None


@lru_cache(64)
def _target(url: bytes, authorization: bytes) -> tuple[str, int | None, bool, str] | None:
    """The model's name, its version, whether to explain, and the hash of the key."""
    if not (match := _URL.fullmatch(url)):
        return None
    try:
        options = read_query(match[2] or b"", PredictQuery)
    except RefusedError:
        return None
    key_sha256 = digest_of(bearer_token(authorization))
    return match[1].decode(), options.version, options.explain, key_sha256
