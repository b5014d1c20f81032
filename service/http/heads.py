"""Recognises the head of a plain request for one prediction."""

import re
from functools import lru_cache

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from msgspec import Struct

from schemas.errors import RefusedError
from service.access.budget import REQUEST_BYTES
from service.access.digests import digest_of
from service.api.parameters import read_query
from service.api.predict import PredictQuery
from service.http.authentication import bearer_token

MOST_HEAD_BYTES = 4096
_END_OF_HEAD = b"\r\n\r\n"
_FIRST_LINE = re.compile(
    rb"POST /v1/models/([\w.-]{1,100})/predict(?:\?([\w=&]{0,100}))? HTTP/1\.1\r\n"
)
_NOT_PLAIN = frozenset(
    (b"content-encoding", b"expect", b"idempotency-key", b"transfer-encoding", b"upgrade")
)


class Target(Struct, frozen=True, gc=False):
    """What is asked for, and with which key."""

    name: str
    version: int | None
    explain: bool
    key_sha256: str


class PlainHead(Struct, frozen=True, gc=False):
    target: Target
    headers: dict[bytes, bytes]
    head_bytes: int
    body_bytes: int
    keep_alive: bool


def plain_head(data: bytes) -> PlainHead | None:
    """The head with which `data` begins, if it is whole and that of a small, plain request."""
    end = data.find(_END_OF_HEAD, 0, MOST_HEAD_BYTES)
    if end < 0 or not data.startswith(b"POST /v1/models/"):
        return None
    return _read(data[: end + len(_END_OF_HEAD)])


class _Headers(dict[bytes, bytes]):
    def on_header(self, name: bytes, value: bytes) -> None:
        self[name.lower()] = value.rstrip(b" \t")


# Most callers' heads differ only in the body's length, so each is parsed once. The caches hold
# keys as they were sent, and whether a key is still in use is asked anew for every request.
@lru_cache(512)
def _read(head: bytes) -> PlainHead | None:
    if not (line := _FIRST_LINE.match(head)):
        return None
    parser = HttpRequestParser(headers := _Headers())
    try:
        parser.feed_data(head)
    except (HttpParserError, HttpParserUpgrade):
        return None
    size = int(headers.get(b"content-length", 0))
    target = _target(line[1], line[2] or b"", headers.get(b"authorization", b""))
    if target and 0 < size <= REQUEST_BYTES and _NOT_PLAIN.isdisjoint(headers):
        return PlainHead(target, headers, len(head), size, parser.should_keep_alive())
    return None


@lru_cache(64)
def _target(name: bytes, query: bytes, authorization: bytes) -> Target | None:
    try:
        options = read_query(query, PredictQuery)
    except RefusedError:
        return None
    key_sha256 = digest_of(bearer_token(authorization))
    return Target(name.decode(), options.version, options.explain, key_sha256)
