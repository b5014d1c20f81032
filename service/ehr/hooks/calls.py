"""Reads a CDS Hooks call: its context, its prefetch, and the pages that were fetched for it."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, TypeAlias

from fastapi import Request
from msgspec import Raw, msgpack
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from schemas.base import first_fault
from schemas.errors import RefusedError
from scoring.charts.chart import Chart
from scoring.charts.documents import Json, check_size, entry_of, members, parse_small, refusal
from scoring.charts.filling import Filled
from scoring.charts.searches import FhirSearch, searches_in
from scoring.charts.topics import ANY, scope_of_key
from service.ehr.adapters import Task
from service.ehr.hooks.queries import Fetch, queries_for, still_to_fetch
from service.http.bodies import work_on

VALUES = "org.corisk.values"
# Wider than FHIR's own rule, which Epic's ids exceed, and still safe in a path or a query.
SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_NULL = Raw(b"null")


class _Context(BaseModel):
    patient_id: str | None = Field(None, alias="patientId", max_length=1_000)


class _Authorization(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$", max_length=16_384, repr=False)]


class Call(BaseModel):
    """`fhirServer` is called only if the operator has listed it. The token is never stored."""

    model_config = ConfigDict(alias_generator=to_camel)

    hook: Literal["patient-view"]
    context: _Context
    fhir_server: Annotated[str, Field(max_length=2_000)] | None = None
    fhir_authorization: _Authorization | None = None
    prefetch: dict[str, Json | None] = {}
    extension: Annotated[
        dict[str, Any], Field(description=f"`{VALUES}` may hold what a chart cannot supply.")
    ] = {}


# For each fetch, its pages, or None if it is optional and was refused.
Pages: TypeAlias = Mapping[Fetch, Sequence[bytes | memoryview] | None]


def read_call(
    task: Task, body: bytes, pages: Pages | None = None
) -> tuple[Call, Filled | RefusedError, list[Fetch]]:
    """The call without its prefetch, what its chart gives, and what could complete that.

    A fault in the chart is returned, and one in the call itself is raised.
    """
    call, prefetch, passed = _parse(task, body)
    patient_id, fetches = call.context.patient_id, []
    try:
        searches = _searches(prefetch, pages or {})
        if not pages and patient_id and SAFE_ID.fullmatch(patient_id):
            queries = queries_for(task.schema, task.terminology)
            fetches = still_to_fetch(searches, queries, patient_id)
        chart = Chart(searches, task.terminology, task.day, is_whole=False)
        if chart.patient.id != patient_id:
            raise refusal("several_patients", "The Patient is not that of `context.patientId`.")
        return call, task.fill(chart, passed), fetches
    except RefusedError as error:
        return call, error, fetches


async def read_with_pages(
    request: Request, task: Task, body: bytes, pages: Pages
) -> Filled | RefusedError:
    """Reads a call again, with what was fetched. Packed as one body, their size decides where."""
    packed = msgpack.encode((body, list(pages.values())))
    return await work_on(request, packed, partial(_read_packed, task, list(pages)))


def _read_packed(task: Task, fetches: list[Fetch], packed: bytes) -> Filled | RefusedError:
    body, pages = msgpack.decode(packed, type=tuple[bytes, list[list[memoryview] | None]])
    return read_call(task, body, dict(zip(fetches, pages, strict=True)))[1]


def _parse(task: Task, body: bytes) -> tuple[Call, dict[str, Raw], Json]:
    check_size(body)
    given = members(body, "The body")
    prefetch, extension = (
        members(json, f"`{key}`") if (json := given.pop(key, _NULL)) != _NULL else {}
        for key in ("prefetch", "extension")
    )
    known = {field.alias for field in Call.model_fields.values()}
    try:
        call = Call.model_validate({key: parse_small(given[key]) for key in given if key in known})
    except ValidationError as error:
        raise refusal("structure", f"{first_fault(error)}.") from None
    return call, prefetch, task.passed_values(extension.get(VALUES), VALUES)


def _searches(prefetch: dict[str, Raw], fetched: Pages) -> list[FhirSearch]:
    # Null means that the client looked and found nothing; an absent key, that it did not look.
    sent = {key: None if json == _NULL else json for key, json in prefetch.items()}
    by_key = {key: searches_in(json, scope_of_key(key)) for key, json in sent.items()}
    searches, excused = [*chain.from_iterable(by_key.values())], []
    for fetch, pages in fetched.items():
        if pages is None:
            # The client met the same refusal. A result that it got in part is not excused.
            key = fetch.optional_key
            if (json := sent.get(key)) and entry_of(json).kind == "OperationOutcome":
                excused += by_key[key]
            continue
        if fetch.continues is None:
            searches.append(search := FhirSearch(fetch.scope, is_own=True))
            if not pages:
                search.lost.add(ANY)
        else:
            search = searches[fetch.continues]
        for page in pages:
            searches += search.add(Raw(page))
    return [each for each in searches if each not in excused]
