"""A `patient-view` service for each listed model. It works from prefetch alone."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from msgspec.json import decode
from pydantic import BaseModel, Field, ValidationError
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from schemas.base import first_fault
from schemas.errors import NotFoundError, Problem, RefusedError
from schemas.replies import Prediction
from service.access.keys import PREFIX
from service.api.access import PROBLEMS, SCHEME
from service.api.parameters import json_body
from service.audit import Origin
from service.ehr.bundles import Json, may_lack_conditions
from service.ehr.cards import make_card
from service.ehr.chart import read_chart
from service.ehr.filling import Filled, fill_record
from service.ehr.reading import today
from service.ehr.resources import LOINC_URL
from service.http.problems import ProblemError
from service.http.requests import (
    admit,
    authenticate,
    bearer_token,
    read_json,
    request_id,
    service_of,
)
from service.models import LoadedModel
from service.observability.logs import log
from service.settings import ServiceSettings

PATH = "/cds-services"
VALUES = "org.corisk.values"
_PATIENT = "{{context.patientId}}"
_SECURITY: Json = {"security": [{SCHEME: []}]}

router = APIRouter(prefix=PATH, tags=["Health records"], responses=PROBLEMS)


class Call(BaseModel):
    """`fhirServer` and `fhirAuthorization` are ignored, and are neither called nor stored."""

    hook: Literal["patient-view"]
    context: dict[str, Any]
    prefetch: dict[str, Json | None] = {}
    extension: Annotated[
        dict[str, Any], Field(description=f"`{VALUES}` may hold what a chart cannot supply.")
    ] = {}


@router.get("", summary="Discover the CDS Hooks services", openapi_extra=_SECURITY)
async def discover(request: Request) -> Json:
    await _authenticate(request)
    service = service_of(request)
    listed, served = service.settings.cds_models, service.models.champions
    if absent := [name for name in listed if name not in served]:
        log.warning("CORISK_CDS_MODELS lists models that are not served", {"models": absent})
    return {"services": [_describe(served[name]) for name in listed if name in served]}


@router.post(
    "/{name}",
    summary="Call a CDS Hooks service",
    responses={"412": PROBLEMS["422"] | {"description": "The prefetch lacks what is needed."}},
    openapi_extra=_SECURITY | json_body(Call),
)
async def call(request: Request, name: str) -> Json:
    service, caller = service_of(request), await _authenticate(request)
    if name not in service.settings.cds_models:
        raise NotFoundError(f"No service has that id: see GET {PATH}.")
    model = await service.models.get(name)
    try:
        asked = Call.model_validate(await read_json(request, service.settings.max_bundle_bytes))
    except ValidationError as error:
        raise RefusedError([Problem("", "structure", f"{first_fault(error)}.")]) from None
    try:
        filled = await asyncio.to_thread(_fill, model, asked)
    except RefusedError as refusal:
        if any(problem.rule == "population" for problem in refusal.problems):
            return {"cards": []}
        raise ProblemError(412, str(refusal), refusal.problems) from None
    answer = await service.predict(model, filled.record, Origin(caller, request_id(request), "cds"))
    return {"cards": [make_card(model, filled, decode(answer, type=Prediction))]}


def with_cors(app: ASGIApp, settings: ServiceSettings) -> ASGIApp:
    """Lets health records that run in a browser reach these routes, and no others."""
    allowing = CORSMiddleware(
        app, settings.cds_origins, ("GET", "POST"), ("Authorization", "Content-Type")
    )

    async def choose(scope: Scope, receive: Receive, send: Send) -> None:
        await (allowing if scope.get("path", "").startswith(PATH) else app)(scope, receive, send)

    return choose if settings.cds_origins else app


async def _authenticate(request: Request) -> str:
    service, token = service_of(request), bearer_token(request)
    if not token or token.startswith(PREFIX):
        return await authenticate(request)
    if issuer := await service.query(service.issuers.verify, token, request.scope["path"]):
        return admit(request, f"issuer:{issuer}")
    raise ProblemError(401, "The token is not accepted.", headers={"WWW-Authenticate": "Bearer"})


def _describe(model: LoadedModel) -> Json:
    definition = model.card.definition
    prefetch = {"patient": f"Patient/{_PATIENT}"}
    for name in (*model.scorer.schema.needed, *definition.population.exclusions):
        source = definition.accepted[name].chart
        if source and source.kind == "diagnosis":
            prefetch["conditions"] = f"Condition?patient={_PATIENT}&_count=500"
        elif source:
            codes = ",".join(f"{LOINC_URL}|{code}" for code in source.loinc + source.panels)
            # More than one, since the newest may be unusable.
            query = f"Observation?patient={_PATIENT}&code={codes}&_sort=-date&_count=10"
            prefetch[f"loinc-{source.loinc[0]}"] = query
    return {
        "hook": "patient-view",
        "id": model.name,
        "title": definition.title,
        "description": f"{definition.outcome.label}. For: {definition.population.label}.",
        "prefetch": prefetch,
        "usageRequirements": "Every prefetch key must be supplied. The FHIR server is not called.",
    }


def _fill(model: LoadedModel, asked: Call) -> Filled:
    # Null means that the client looked and found nothing; an absent key, that it did not look.
    prefetch = asked.prefetch
    searches = [prefetch[key] for key in prefetch if key.lower() in ("condition", "conditions")]
    chart = read_chart(
        (document for document in prefetch.values() if document is not None),
        lists_all_conditions=bool(searches) and all(map(_found_all, searches)),
    )
    if chart.patient.id != asked.context.get("patientId"):
        mismatch = "The prefetched Patient is not the one in `context.patientId`."
        raise RefusedError([Problem("", "several_patients", mismatch)])
    passed = asked.extension.get(VALUES, {})
    if not isinstance(passed, dict):
        raise RefusedError([Problem(VALUES, "type", "Send one object of fields and values.")])
    return fill_record(model.scorer.schema, chart, today(), passed, f'extension["{VALUES}"]')


def _found_all(search: Json | None) -> bool:
    if search is None:
        return True
    return search.get("resourceType") != "OperationOutcome" and not may_lack_conditions(search)
