"""A Bundle in, and a RiskAssessment or an OperationOutcome out."""

import asyncio
from datetime import date
from typing import Any

import msgspec
from dateutil.relativedelta import relativedelta
from fastapi import APIRouter, Request, Response
from msgspec.json import decode
from pydantic import Field

from schemas.errors import Problem, RefusedError, UserError
from schemas.replies import Prediction
from service.api.access import PROBLEMS, SCHEME
from service.api.parameters import Query, query_parameters, read_query
from service.audit import Origin
from service.ehr.bundles import Json, may_lack_conditions
from service.ehr.chart import Chart, read_chart
from service.ehr.filling import Filled, fill_record
from service.ehr.reading import today
from service.ehr.wording import as_markdown, list_values, state_risk
from service.http.problems import ProblemError, as_problem
from service.http.requests import authenticate, read_json, request_id, service_of
from service.models import LoadedModel
from service.wording import list_reasons, list_warnings

MEDIA_TYPE = "application/fhir+json"
_ISSUE_BY_STATUS = {
    401: "login",
    404: "not-found",
    413: "too-long",
    429: "throttled",
    503: "transient",
}
_ISSUE_BY_RULE = {
    "required": "required",
    "structure": "structure",
    "code": "code-invalid",
    "population": "business-rule",
    "several_patients": "multiple-matches",
}
_RESOURCE = {MEDIA_TYPE: {"schema": {"type": "object", "required": ["resourceType"]}}}

router = APIRouter(tags=["Health records"])


class Options(Query):
    as_of: date | None = Field(
        None, le=date(2999, 1, 1), description="The assessment's date, YYYY-MM-DD. Default: today."
    )


@router.post(
    "/v1/models/{name}/fhir",
    summary="Assess the patient in a FHIR R4 Bundle",
    response_class=Response,
    responses={"200": {"description": "A RiskAssessment.", "content": _RESOURCE}}
    | {code: {"description": "An OperationOutcome.", "content": _RESOURCE} for code in PROBLEMS}
    | {"400": PROBLEMS["400"]},
    openapi_extra={
        "security": [{SCHEME: []}],
        "parameters": query_parameters(Options),
        "requestBody": {"required": True, "content": {MEDIA_TYPE: {"schema": {"type": "object"}}}},
    },
)
async def assess_bundle(request: Request, name: str) -> Response:
    """Send the Bundle, or `{"bundle": ..., "values": {...}}` to add what a chart cannot supply.

    `probabilityDecimal` is a percentage, as FHIR defines it.
    """
    try:
        return Response(msgspec.json.encode(await _assess(request, name)), media_type=MEDIA_TYPE)
    except (ProblemError, UserError) as error:
        problem = as_problem(error)
        outcome = msgspec.json.encode(_operation_outcome(problem))
        return Response(outcome, problem.status, problem.headers, MEDIA_TYPE)


async def _assess(request: Request, name: str) -> Json:
    service, caller = service_of(request), await authenticate(request)
    options = read_query(request.scope["query_string"], Options)
    model = await service.models.get(name, options.version)
    bundle, passed = _split(await read_json(request, service.settings.max_bundle_bytes))
    day = options.as_of or today()
    chart, filled = await asyncio.to_thread(_fill, model, bundle, day, passed)
    # A caller's today can be a day from UTC's.
    is_current = abs((day - today()).days) <= 1
    origin = Origin(caller, request_id(request), "fhir", "care" if is_current else "other-date")
    answer = await service.predict(model, filled.record, origin)
    return _risk_assessment(model, chart, filled, decode(answer, type=Prediction), day)


def _fill(model: LoadedModel, bundle: Json, day: date, passed: Json) -> tuple[Chart, Filled]:
    chart = read_chart([bundle], lists_all_conditions=not may_lack_conditions(bundle))
    return chart, fill_record(model.scorer.schema, chart, day, passed, "values")


def _split(body: Any) -> tuple[Json, Json]:
    bundle, passed = body, {}
    if isinstance(body, dict) and body.keys() <= {"bundle", "values"}:
        bundle, passed = body.get("bundle"), body.get("values", {})
    is_bundle = isinstance(bundle, dict) and bundle.get("resourceType") == "Bundle"
    if not (is_bundle and isinstance(passed, dict)):
        remedy = 'Send a Bundle, or {"bundle": BUNDLE, "values": {FIELD: VALUE}}.'
        raise RefusedError([Problem("", "structure", remedy)])
    return bundle, passed


def _risk_assessment(
    model: LoadedModel, chart: Chart, filled: Filled, prediction: Prediction, day: date
) -> Json:
    definition = model.card.definition
    reasons = "; ".join(
        f"{reason.label} {reason.words.lower()}"
        for reason in list_reasons(prediction, definition)
        if reason.direction != "neither"
    )
    addresses = dict.fromkeys(a for read in filled.readings.values() for a in read.addresses if a)
    notes = [
        *list_values(filled.readings, definition),
        *list_warnings(prediction, definition),
        *model.card.limits,
    ]
    address = chart.patient.address
    assessment = {
        "resourceType": "RiskAssessment",
        "id": prediction.id,
        "status": "final",
        "method": {"text": f"corisk model {model.name}, version {model.version}"},
        "subject": {"reference": address} if address else {"display": "The bundle's patient"},
        "occurrenceDateTime": day.isoformat(),
        "basis": [{"reference": address} for address in addresses],
        "prediction": [
            {
                "outcome": {"text": prediction.outcome},
                "probabilityDecimal": 100 * prediction.probability,
                # Without a period, the risk would be read as a lifetime's.
                "whenPeriod": {"start": day, "end": _later(day, definition.outcome.horizon_years)},
                "rationale": f"{state_risk(prediction)}. {reasons}".strip(),
            }
        ],
        "note": [{"text": as_markdown(note)} for note in notes],
    }
    return {key: value for key, value in assessment.items() if value}


def _later(day: date, years: float | None) -> date:
    later: date = day + relativedelta(months=round(12 * (years or 0)))
    return later


def _operation_outcome(problem: ProblemError) -> Json:
    issues = [
        (_ISSUE_BY_RULE.get(broken.rule, "value"), str(broken)) for broken in problem.problems
    ] or [(_ISSUE_BY_STATUS.get(problem.status, "invalid"), problem.detail)]
    return {
        "resourceType": "OperationOutcome",
        "issue": [
            {"severity": "error", "code": code, "details": {"text": text}} for code, text in issues
        ],
    }
