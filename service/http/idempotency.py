"""`Idempotency-Key`: a retry gets the first reply, from any replica, and is stored only once."""

import asyncio
import hashlib
import re
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from starlette.requests import Request

from schemas.errors import Problem, RefusedError, UnavailableError, UserError
from service.access.digests import digest_of
from service.core import Service
from service.http.bodies import read_body
from service.http.requests import origin_of, state_of
from service.models import Loaded
from service.runtime.problems import ProblemError
from service.store.audit import AuditRow, Origin, receipts
from service.store.audit.receipts import Claim, Receipt

HEADER = "Idempotency-Key"
_HEADER = HEADER.lower().encode()
_KEY = re.compile(rb"[\x20-\x7e]{1,255}")
_QUOTED = re.compile(rb'"([^"\\]+)"')
_STEP_BYTES = 1024 * 1024

Answer = Callable[[Origin], Awaitable[bytes]]


async def predict_once(
    request: Request, body: bytes, model: Loaded, record: object, explain: bool
) -> bytes:
    """The reply to one record, or the first reply if the request is a retry.

    Scoring costs less than a query, so the key is not looked up first: the commit finds it taken.
    """
    state, origin = state_of(request), origin_of(request)
    if _HEADER not in state.headers:
        return (await state.service.predictor.answer(model, record, origin, explain)).reply
    claim = await _claim(request, body)
    try:
        stored = await state.service.predictor.answer(model, record, origin, explain, claim)
    except (RefusedError, UnavailableError):
        # A retry gets its first reply even if a new version refuses it, or the disk is full.
        if not (first := await _find(state.service, claim)):
            raise
        stored = first
    return _repeat(request, claim, stored) if isinstance(stored, Receipt) else stored.reply


async def answer_once(request: Request, body: bytes, origin: Origin, answer: Answer) -> bytes:
    """As `predict_once`, for longer work, which a retry is spared: the reply is `answer(origin)`.

    `answer` must predict with the origin that it is given. Under a key, that origin collects the
    audit rows, which are then committed together with the reply.
    """
    state = state_of(request)
    if _HEADER not in state.headers:
        return await answer(origin)
    claim = await _claim(request, body)
    if first := await _find(state.service, claim):
        return _repeat(request, claim, first)
    rows: list[AuditRow] = []
    reply = await answer(replace(origin, unstored=rows))
    if not rows:  # nothing to repeat, and no row by which an erasure could find the reply
        return reply
    stored = await state.service.audit.store(rows, Receipt(*claim, time.time(), reply))
    return _repeat(request, claim, stored) if isinstance(stored, Receipt) else reply


async def repeat_or_raise(request: Request, limit_bytes: int, error: UserError) -> bytes:
    """For a request whose model is not served: a retry still gets the first reply."""
    state = state_of(request)
    if _HEADER in state.headers:
        claim = await _claim(request, await read_body(request, limit_bytes))
        if first := await _find(state.service, claim):
            return _repeat(request, claim, first)
    raise error


def _repeat(request: Request, claim: Claim, first: Receipt) -> bytes:
    if first.request_sha256 != claim.request_sha256:
        remedy = "This key was used for another request: give each request a key of its own."
        raise RefusedError([Problem(HEADER, "idempotency", remedy)])
    state_of(request).hold(len(first.reply))
    return first.reply


async def _find(service: Service, claim: Claim) -> Receipt | None:
    return (await service.query(receipts.find, [claim.key_sha256])).get(claim.key_sha256)


async def _claim(request: Request, body: bytes) -> Claim:
    """Stored receipts hold these hashes, so the way that they are made must not change."""
    state, scope = state_of(request), request.scope
    if not _KEY.fullmatch(key := state.headers[_HEADER]):
        raise ProblemError(400, f"Keep {HEADER} to between 1 and 255 printable ASCII characters.")
    digest = hashlib.sha256(ascii((scope["path"], scope["query_string"])).encode())
    for start in range(0, len(body), _STEP_BYTES):
        if start:
            await asyncio.sleep(0)
        digest.update(body[start : start + _STEP_BYTES])

    def claim_for(key: bytes) -> Claim:
        return Claim(digest_of(ascii((str(state.caller), key))), digest.hexdigest())

    # Quotes are no part of a key, but release 0.2 stored them with it.
    if (quoted := _QUOTED.fullmatch(key)) and not await _find(state.service, claim_for(key)):
        key = quoted[1]
    return claim_for(key)
