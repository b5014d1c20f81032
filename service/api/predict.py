"""One record, or a batch. The loaded version's own Pydantic model judges each record."""

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import Field

from schemas.errors import Problem, RefusedError
from service.api.parameters import JSON, Query, read_query
from service.audit import Origin
from service.http.problems import ProblemError, as_problem
from service.http.requests import authenticate, read_json, request_id, service_of


class Options(Query):
    explain: bool = Field(True, description="Whether to explain: true or false.")


# Each model has its own entries in OpenAPI, with its own schema.
router = APIRouter(include_in_schema=False)


async def answer_one(request: Request, name: str) -> bytes:
    service, caller = service_of(request), await authenticate(request)
    options = read_query(request.scope["query_string"], Options)
    model = await service.models.get(name, options.version)
    record = await read_json(request, service.settings.max_record_bytes)
    origin = Origin(caller, request_id(request))
    return await service.predict(model, record, origin, options.explain)


@router.post("/v1/models/{name}/predict")
async def predict(request: Request, name: str) -> Response:
    """Reached only under a path prefix: otherwise the gateway calls `answer_one` itself."""
    return Response(await answer_one(request, name), media_type=JSON)


ONE_RECORD = router.routes[0]


@router.post("/v1/models/{name}/predict/batch")
async def predict_batch(request: Request, name: str) -> Response:
    service, caller = service_of(request), await authenticate(request)
    options = read_query(request.scope["query_string"], Options)
    model = await service.models.get(name, options.version)
    body = await read_json(request, service.settings.max_batch_bytes)
    if not (isinstance(body, dict) and len(body) == 1 and isinstance(body.get("records"), list)):
        raise RefusedError([Problem("records", "type", 'Send {"records": [...]} and no more.')])
    if len(body["records"]) > (most := service.settings.max_batch_records):
        raise ProblemError(413, f"A batch holds at most {most:,} records: split it.")
    origin = Origin(caller, request_id(request))
    results = await service.predict_batch(model, body["records"], origin, options.explain)
    listed = b",".join(
        result if isinstance(result, bytes) else _as_error(result) for result in results
    )
    return Response(b'{"results":[%b]}' % listed, media_type=JSON)


def _as_error(refusal: RefusedError) -> bytes:
    return msgspec.json.encode({"error": as_problem(refusal).document()})
