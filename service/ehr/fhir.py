"""A Bundle in, and a RiskAssessment or an OperationOutcome out."""

from collections.abc import Awaitable, Callable
from datetime import date
from functools import partial

from fastapi import APIRouter, Request, Response
from msgspec import Raw
from msgspec.json import encode
from pydantic import Field

from schemas.errors import RefusedError, UserError
from scoring.charts.chart import Chart, today
from scoring.charts.documents import check_size, entry_of, members, refusal
from scoring.charts.filling import Filled
from scoring.charts.searches import searches_in
from scoring.charts.topics import Scope
from service.ehr.adapters import ModelName, PathwayName, Task, assess, base_url_of, predict, task_of
from service.ehr.examples import example_bundle
from service.ehr.replies import (
    MEDIA_TYPE,
    capability_statement,
    operation_outcome,
    pathway_assessment,
    risk_assessment,
)
from service.http.authentication import caller_of
from service.http.bodies import read_body, work_on
from service.http.documented import PROBLEMS, SCHEME
from service.http.idempotency import answer_once
from service.http.parameters import HEADERS, Query, query_parameters, read_query
from service.http.requests import origin_of, service_of
from service.models import Loaded, LoadedPathway
from service.runtime.problems import ProblemError, as_problem
from service.store.audit import Origin

_RESOURCE = {MEDIA_TYPE: {"schema": {"type": "object", "required": ["resourceType"]}}}

# Gives a version, or the one in service.
Load = Callable[[int | None], Awaitable[Loaded]]

router = APIRouter(tags=["Health records"])


class FhirQuery(Query):
    as_of: date | None = Field(
        None, le=date(2999, 1, 1), description="The assessment's date, YYYY-MM-DD. Default: today."
    )


@router.get(
    "/metadata",
    summary="Describe the FHIR interface",
    response_class=Response,
    responses={"200": {"description": "A CapabilityStatement.", "content": _RESOURCE}},
)
@router.get("/v1/models/{name}/fhir/metadata", include_in_schema=False)
@router.get("/v1/pathways/{name}/fhir/metadata", include_in_schema=False)
async def metadata(request: Request) -> Response:
    """FHIR clients ask for this first, without a key."""
    return Response(encode(capability_statement(base_url_of(request))), media_type=MEDIA_TYPE)


_BUNDLE = {MEDIA_TYPE: {"schema": {"type": "object"}, "example": example_bundle()}}
_bundle_route = partial(
    router.post,
    response_class=Response,
    responses={"200": {"description": "A RiskAssessment.", "content": _RESOURCE}}
    | {code: {"description": "An OperationOutcome.", "content": _RESOURCE} for code in PROBLEMS}
    | {code: PROBLEMS[code] for code in ("400", "408")},
    openapi_extra={
        "security": [{SCHEME: []}],
        "parameters": [*query_parameters(FhirQuery), *HEADERS],
        "requestBody": {"required": True, "content": _BUNDLE},
    },
)


@_bundle_route("/v1/models/{name}/fhir", summary="Assess the patient in a FHIR R4 Bundle")
async def assess_bundle(request: Request, name: ModelName) -> Response:
    """Send the Bundle, or `{"bundle": ..., "values": {...}}` to add what a chart cannot supply.

    `probabilityDecimal` is a percentage, as FHIR defines it.
    """
    return await _respond(request, partial(service_of(request).models.get, name))


@_bundle_route("/v1/pathways/{name}/fhir", summary="Give a guideline's advice for a FHIR R4 Bundle")
async def advise_on_bundle(request: Request, name: PathwayName) -> Response:
    """Takes what a model's route does. What the chart does not settle counts as missing."""
    return await _respond(request, partial(service_of(request).models.pathway, name))


async def _respond(request: Request, load: Load) -> Response:
    try:
        return Response(await _assess(request, load), media_type=MEDIA_TYPE)
    except (ProblemError, UserError) as error:
        problem = as_problem(error)
        outcome = encode(operation_outcome(problem))
        return Response(outcome, problem.status, problem.headers, MEDIA_TYPE)


async def _assess(request: Request, load: Load) -> bytes:
    await caller_of(request)
    service, options = service_of(request), read_query(request.scope["query_string"], FhirQuery)
    body = await read_body(request, service.settings.max_bundle_bytes)
    day = options.as_of or today()

    async def answer(origin: Origin) -> bytes:
        model = await load(options.version)
        filled = await work_on(request, body, partial(read_bundle, task_of(request, model, day)))
        if isinstance(model, LoadedPathway):
            if filled.problems:
                raise RefusedError(filled.problems)
            assessment = await assess(request, model, filled, origin)
            return encode(pathway_assessment(model, filled, assessment, day))
        if problems := filled.refusal(model.card.definition, "values"):
            raise RefusedError(problems)
        prediction = await predict(request, model, filled, origin)
        return encode(risk_assessment(model, filled, prediction, day))

    # A caller's today can be a day from UTC's.
    is_current = abs((day - today()).days) <= 1
    origin = origin_of(request, "fhir", "care" if is_current else "other-date")
    return await answer_once(request, body, origin, answer)


def read_bundle(task: Task, body: bytes) -> Filled:
    """Reads the route's body. Raises `RefusedError` if it is not one patient's Bundle."""
    check_size(body)
    given = members(body, "The body")
    bundle, values = Raw(body), None
    if given.keys() <= {"bundle", "values"}:
        bundle, values = given.get("bundle", Raw()), given.get("values")
    elif "resourceType" not in given:
        bundle = Raw()
    if not bundle or entry_of(bundle).kind != "Bundle":
        remedy = 'Send a Bundle, or {"bundle": BUNDLE, "values": {FIELD: VALUE}}.'
        raise refusal("structure", remedy)
    passed = task.passed_values(values, "values")
    chart = Chart(searches_in(bundle, Scope()), task.terminology, task.day, is_whole=True)
    return task.fill(chart, passed)
