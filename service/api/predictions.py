"""A caller's own audit records, and what later happened to the patient."""

from fastapi import APIRouter, Request, Response
from msgspec.json import encode
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from schemas.errors import NotFoundError, Problem, RefusedError
from service import audit
from service.api.access import PROBLEMS, Caller
from service.api.parameters import JSON, json_body, replying
from service.http.requests import read_json, service_of

router = APIRouter(tags=["Audit"], responses=replying("AuditRecord") | PROBLEMS)


class PostedOutcome(BaseModel):
    model_config = ConfigDict(extra="forbid")

    outcome: StrictBool = Field(description="Whether the patient had the model's outcome.")


@router.get("/v1/predictions/{prediction_id}", summary="Read one of your predictions")
async def read_prediction(request: Request, prediction_id: str, caller: Caller) -> Response:
    return _found(await service_of(request).query(audit.find, prediction_id, caller))


@router.post(
    "/v1/predictions/{prediction_id}/outcome",
    summary="Say what happened to the patient",
    openapi_extra=json_body(PostedOutcome),
)
async def post_outcome(request: Request, prediction_id: str, caller: Caller) -> Response:
    """Post it again to correct it."""
    service = service_of(request)
    try:
        posted = PostedOutcome.model_validate(
            await read_json(request, service.settings.max_record_bytes)
        )
    except ValidationError:
        remedy = 'Send {"outcome": true} or {"outcome": false}.'
        raise RefusedError([Problem("outcome", "type", remedy)]) from None
    return _found(await service.query(audit.set_outcome, prediction_id, caller, posted.outcome))


def _found(record: audit.AuditRecord | None) -> Response:
    if record is None:
        raise NotFoundError("This key has made no prediction with that id.")
    return Response(encode(record), media_type=JSON)
