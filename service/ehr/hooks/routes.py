"""A `patient-view` service for each listed model or pathway."""

from functools import partial

from fastapi import APIRouter, Request, Response
from msgspec.json import encode
from pydantic import ValidationError
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from schemas.base import first_fault
from schemas.errors import NotFoundError, Problem, RefusedError
from schemas.strict_json import parse_json
from scoring.charts.chart import today
from scoring.charts.documents import Json, refusal
from scoring.charts.filling import Filled
from service.ehr.adapters import ModelName, assess, base_url_of, health_records_of, predict, task_of
from service.ehr.examples import example_call
from service.ehr.hooks.calls import VALUES, Call, read_call, read_with_pages
from service.ehr.hooks.cards import REASONS, advice_card, form_link, quiet_card, risk_card
from service.ehr.hooks.feedback import PostedFeedback, store_feedback
from service.ehr.hooks.fetching import Fetcher
from service.ehr.hooks.queries import queries_for
from service.http.authentication import caller_of
from service.http.bodies import read_body, work_on
from service.http.documented import PROBLEMS, SCHEME
from service.http.idempotency import answer_once
from service.http.parameters import HEADERS, JSON
from service.http.requests import origin_of, service_of
from service.models import Loaded, LoadedPathway
from service.runtime.callers import Caller
from service.runtime.logs import log
from service.runtime.problems import ProblemError
from service.settings import ServiceSettings
from service.store.audit import Origin

PATH = "/cds-services"
_SECURITY: Json = {"security": [{SCHEME: []}]}
_SENT = ("Authorization", "Content-Type", "Content-Encoding", "Idempotency-Key", "X-Request-ID")

router = APIRouter(prefix=PATH, tags=["Health records"], responses=PROBLEMS)


def _taking(body: type[Call | PostedFeedback], example: Json) -> Json:
    """A route's entry in OpenAPI, whose schemas cannot have definitions of their own."""
    schema = body.model_json_schema(ref_template="{model}")
    definitions = schema.pop("$defs")

    def inlined(part: object) -> object:
        if isinstance(part, dict):
            named = definitions[part["$ref"]] if "$ref" in part else part
            return {key: inlined(value) for key, value in named.items()}
        return list(map(inlined, part)) if isinstance(part, list) else part

    content = {JSON: {"schema": inlined(schema), "example": example}}
    return _SECURITY | {"requestBody": {"required": True, "content": content}}


_EXAMPLE_FEEDBACK = {
    "card": "6f1c2b0e-5d0a-4c57-9a53-0c1de6b7a002",
    "outcome": "overridden",
    "outcomeTimestamp": f"{today()}T09:30:00Z",
    "overrideReason": {"reason": {"system": REASONS, "code": "already-treated"}},
}


@router.get("", summary="Discover the CDS Hooks services", openapi_extra=_SECURITY)
async def discover(request: Request) -> Json:
    await caller_of(request, "key", "issuer")
    service = service_of(request)
    listed = service.settings.cds_models
    served = {each.name: each for each in service.models.answering}
    if absent := [name for name in listed if name not in served]:
        log.warning("CORISK_CDS_MODELS lists models that are not served", {"models": absent})
    return {"services": [_describe(request, served[name]) for name in listed if name in served]}


@router.post(
    "/{name}",
    summary="Call a CDS Hooks service",
    responses={"412": PROBLEMS["422"] | {"description": "The chart could not be retrieved."}},
    openapi_extra=_taking(Call, example_call()) | {"parameters": HEADERS},
)
async def call(request: Request, name: ModelName) -> Response:
    """A card with the risk or advice, a quiet card that names what the chart lacks, or no card."""
    await _caller_for(request, name)
    service = service_of(request)
    body = await read_body(request, service.settings.max_bundle_bytes)

    async def answer(origin: Origin) -> bytes:
        model: Loaded = service.models.pathways.get(name) or await service.models.get(name)
        filled, server = await _fill(request, model, body)
        can_launch = server.rstrip("/") in service.settings.launching_servers
        link = form_link(model, base_url_of(request), can_launch=can_launch)
        if filled.is_outside_population:
            return encode({"cards": []})
        if isinstance(model, LoadedPathway):
            card = advice_card(model, filled, await assess(request, model, filled, origin), link)
        elif filled.gaps or filled.problems:
            card = quiet_card(model, filled, link)
        else:
            card = risk_card(model, filled, await predict(request, model, filled, origin), link)
        return encode({"cards": [card]})

    reply = await answer_once(request, body, origin_of(request, "cds"), answer)
    return Response(reply, media_type=JSON)


@router.post(
    "/{name}/feedback",
    summary="Report what became of cards",
    openapi_extra=_taking(PostedFeedback, {"feedback": [_EXAMPLE_FEEDBACK]}),
)
async def feedback(request: Request, name: ModelName) -> Json:
    """`unstored` lists the cards that have no prediction: quiet ones, and unknown ones."""
    caller, service = await _caller_for(request, name), service_of(request)
    body = await read_body(request, service.settings.max_record_bytes)
    try:
        given = PostedFeedback.model_validate(parse_json(body))
    except ValidationError as error:
        # The reason for a faulty UUID quotes a part of it.
        raise refusal("structure", f"{first_fault(error).partition(', ')[0]}.") from None
    return {"unstored": await service.query(store_feedback, name, caller, given)}


def with_cors(app: ASGIApp, settings: ServiceSettings) -> ASGIApp:
    """Lets health records that run in a browser reach these routes, and no others."""
    origins, methods = settings.cds_origins, ("GET", "POST")
    allowing = CORSMiddleware(app, origins, methods, _SENT, expose_headers=("X-Request-ID",))

    async def choose(scope: Scope, receive: Receive, send: Send) -> None:
        await (allowing if scope.get("path", "").startswith(PATH) else app)(scope, receive, send)

    return choose if origins else app


async def _caller_for(request: Request, name: str) -> Caller:
    caller = await caller_of(request, "key", "issuer")
    if name not in service_of(request).settings.cds_models:
        raise NotFoundError(f"No service has that id: see GET {PATH}.")
    return caller


def _describe(request: Request, model: Loaded) -> Json:
    definition = model.card.definition
    queries = queries_for(model.schema, health_records_of(request).terminology)
    required = "Supply every prefetch key"
    if service_of(request).settings.cds_fhir_servers:
        required += ", or a listed `fhirServer` with its `fhirAuthorization`"
    return {
        "hook": "patient-view",
        "id": model.name,
        "title": definition.title,
        "description": f"{definition.outcome.label}. For: {definition.population.label}.",
        "prefetch": {query.key: query.template for query in queries},
        "usageRequirements": f"{required}.",
    }


async def _fill(request: Request, model: Loaded, body: bytes) -> tuple[Filled, str]:
    """From the prefetch and what can be fetched, with the call's `fhirServer`. May raise 412."""
    task = task_of(request, model, today())
    given, filled, fetches = await work_on(request, body, partial(read_call, task))
    named, authorization, notes = given.fhir_server or "", given.fhir_authorization, []
    is_outside = isinstance(filled, Filled) and filled.is_outside_population
    if fetches and named and authorization and not is_outside:
        if server := health_records_of(request).servers.find(named):
            fetcher = Fetcher(request, server, authorization.access_token)
            filled = await read_with_pages(request, task, body, await fetcher.pages_of(fetches))
            notes = [f"Fetching from it failed: {fault}." for fault in sorted(fetcher.faults)]
        else:
            notes = ["It was not called, since CORISK_CDS_FHIR_SERVERS does not list it."]
    if isinstance(filled, RefusedError):
        problems = list(filled.problems)
    elif not (problems := _unretrieved(model, filled)):
        return filled, named
    problems += [Problem("fhirServer", "unretrieved", note) for note in notes]
    raise ProblemError(412, str(RefusedError(problems)), problems)


def _unretrieved(model: Loaded, filled: Filled) -> list[Problem]:
    """All that is wrong, if the answer needs a part of the chart that did not arrive."""
    if filled.is_outside_population:
        return []
    if faults := [problem for problem in filled.problems if problem.field not in filled.values]:
        # These are in what the caller passed, and not in the chart.
        raise RefusedError(faults)
    gaps = filled.gaps
    if isinstance(model, LoadedPathway) and not all(gap.was_retrieved for gap in gaps):
        [trial] = model.assessor.answer([model.schema.check(filled.record)], explain=False)
        gaps = [gap for gap in gaps if gap.field in trial.reply.needs]
    if all(gap.was_retrieved for gap in gaps):
        return []
    return filled._replace(gaps=gaps).refusal(model.card.definition, f'extension["{VALUES}"]')
