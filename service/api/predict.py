"""One record or a batch, for a model or a pathway. The version's own schema judges each record."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from schemas.errors import Problem, RefusedError, UserError
from schemas.strict_json import InvalidJsonError, parse_json
from service.api.batches import split_batch
from service.http.authentication import caller_of
from service.http.bodies import read_body, work_on
from service.http.idempotency import answer_once, predict_once, repeat_or_raise
from service.http.parameters import JSON, Query, read_query
from service.http.requests import origin_of, service_of, state_of
from service.models import Loaded, Models
from service.runtime.problems import as_problem
from service.store.audit import Origin

# About what an answer in a batch holds, as its audit row and in the reply.
ANSWER_BYTES = 3 * 1024
# An assessment is longer, and has its equation's row too.
ASSESSMENT_BYTES = 3 * ANSWER_BYTES

_Find: TypeAlias = Callable[[Models, str, int | None], Awaitable[Loaded]]


class PredictQuery(Query):
    explain: bool = Field(True, description="Whether to explain: true or false.")


class _PredictOne:
    """A plain ASGI endpoint: FastAPI's handling of parameters would cost more than the scoring."""

    def __init__(self, find: _Find) -> None:
        self._find = find

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        await caller_of(request)
        service, options = service_of(request), read_query(scope["query_string"], PredictQuery)
        try:
            model = await self._find(service.models, scope["path_params"]["name"], options.version)
        except UserError as error:
            reply = await repeat_or_raise(request, service.settings.max_record_bytes, error)
        else:
            body = await read_body(request, service.settings.max_record_bytes)
            record = await work_on(request, body, parse_json)
            reply = await predict_once(request, body, model, record, options.explain)
        headers = [(b"content-length", b"%d" % len(reply)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


async def _predict_batch(request: Request, find: _Find, answer_bytes: int) -> Response:
    await caller_of(request)
    service, options = service_of(request), read_query(request.scope["query_string"], PredictQuery)
    limits = service.settings
    try:
        model = await find(service.models, request.path_params["name"], options.version)
    except UserError as error:
        first = await repeat_or_raise(request, limits.max_batch_bytes, error)
        return Response(first, media_type=JSON)
    body = await read_body(request, limits.max_batch_bytes)

    def refuse(refusal: RefusedError) -> bytes:
        result = msgspec.json.encode({"error": as_problem(refusal).document()})
        state_of(request).hold(max(0, 2 * len(result) - answer_bytes))
        return result

    async def answer(origin: Origin) -> bytes:
        texts = await work_on(request, body, partial(split_batch, most=limits.max_batch_records))
        state_of(request).hold(len(texts) * answer_bytes)
        most = limits.max_record_bytes
        records = map(parse_json, [text for text in texts if len(text) <= most])
        answers = service.predictor.predict_batch(model, records, origin, options.explain, refuse)
        try:
            found = iter(await answers)
        except InvalidJsonError:
            await work_on(request, body, parse_json)  # names the fault's place in the whole body
            raise
        remedy = f"Keep a record to {most:,} bytes."
        too_large = refuse(RefusedError([Problem("", "size", remedy)]))
        results = [next(found) if len(text) <= most else too_large for text in texts]
        return b'{"results":[%b]}' % b",".join(results)

    return Response(await answer_once(request, body, origin_of(request), answer), media_type=JSON)


_PREDICT, _ASSESS = "/v1/models/{name}/predict", "/v1/pathways/{name}/assess"
ONE_RECORD = [
    Route(_PREDICT, _PredictOne(Models.get), methods=["POST"]),
    Route(_ASSESS, _PredictOne(Models.pathway), methods=["POST"]),
]
# Each model and pathway has its own entries in OpenAPI, with its own schema.
router = APIRouter(include_in_schema=False)


@router.post(f"{_PREDICT}/batch")
async def predict_batch(request: Request) -> Response:
    return await _predict_batch(request, Models.get, ANSWER_BYTES)


@router.post(f"{_ASSESS}/batch")
async def assess_batch(request: Request) -> Response:
    return await _predict_batch(request, Models.pathway, ASSESSMENT_BYTES)
