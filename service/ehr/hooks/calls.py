"""Reads a CDS Hooks call: its context, its prefetch, and the pages that were fetched for it."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

from fastapi import Request
from msgspec import Raw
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


def read_call(task: Task, body: bytes) -> tuple[Call, Filled | RefusedError, list[Fetch]]:
    """The call without its prefetch, what that alone gives, and what could complete it.

    A fault in the chart is returned, and one in the call itself is raised.
    """
    call, prefetch, passed = _parse(task, body)
    patient_id = call.context.patient_id or ""
    try:
        searches = [*chain.from_iterable(_searches(prefetch).values())]
        fetches = still_to_fetch(searches, queries_for(task.schema, task.terminology), patient_id)
    except RefusedError as error:
        return call, error, []
    filled = _fill(task, searches, patient_id, passed)
    return call, filled, fetches if SAFE_ID.fullmatch(patient_id) else []


async def read_with_pages(
    request: Request, task: Task, body: bytes, pages: Mapping[Fetch, list[bytes] | None]
) -> Filled | RefusedError:
    """Reads a call again, with what was fetched. As one text, their size decides where."""
    parts, end, places = [body], len(body), {}
    for fetch, own in pages.items():
        slices = [slice(end, (end := end + len(page))) for page in own or ()]
        places[fetch] = None if own is None else slices
        parts += own or ()
    return await work_on(request, b"".join(parts), partial(_read_again, task, len(body), places))


def _read_again(
    task: Task, size: int, places: Mapping[Fetch, list[slice] | None], text: bytes
) -> Filled | RefusedError:
    """`text` begins with the call's body, of that `size`, and has the pages at their `places`."""
    view = memoryview(text)
    call, prefetch, passed = _parse(task, text[:size])
    by_key = _searches(prefetch)
    searches, excused = [*chain.from_iterable(by_key.values())], []
    for (_, scope, continues, key), pages in places.items():
        if pages is None:
            # The client met the same refusal. A result that it got in part is not excused.
            if key in prefetch and _is_failure(prefetch[key]):
                excused += by_key[key]
            continue
        if continues is None:
            search = FhirSearch(scope, is_own=True)
            searches.append(search)
            if not pages:
                search.lost.add(ANY)
        else:
            search = searches[continues]
        for page in pages:
            searches += search.add(Raw(view[page]))
    searches = [each for each in searches if each not in excused]
    return _fill(task, searches, call.context.patient_id, passed)


def _parse(task: Task, body: bytes) -> tuple[Call, dict[str, Raw], Json]:
    check_size(body)
    given = members(body, "The body")
    prefetch, extension = (
        members(json, f"`{key}`") if (json := given.pop(key, None)) and not _is_null(json) else {}
        for key in ("prefetch", "extension")
    )
    known = {field.alias for field in Call.model_fields.values()}
    try:
        call = Call.model_validate({key: parse_small(given[key]) for key in given if key in known})
    except ValidationError as error:
        raise refusal("structure", f"{first_fault(error)}.") from None
    return call, prefetch, task.passed_values(extension.get(VALUES), VALUES)


def _is_null(json: Raw) -> bool:
    return json == Raw(b"null")


def _is_failure(json: Raw) -> bool:
    return not _is_null(json) and entry_of(json).kind == "OperationOutcome"


def _searches(prefetch: dict[str, Raw]) -> dict[str, list[FhirSearch]]:
    # Null means that the client looked and found nothing; an absent key, that it did not look.
    return {
        key: searches_in(None if _is_null(json) else json, scope_of_key(key))
        for key, json in prefetch.items()
    }


def _fill(
    task: Task, searches: list[FhirSearch], patient_id: str | None, passed: Json
) -> Filled | RefusedError:
    try:
        chart = Chart(searches, task.terminology, task.day, is_whole=False)
        if chart.patient.id != patient_id:
            raise refusal("several_patients", "The Patient is not that of `context.patientId`.")
        return task.fill(chart, passed)
    except RefusedError as error:
        return error
