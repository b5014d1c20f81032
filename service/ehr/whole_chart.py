"""Fetches one patient's chart from a listed server, with nothing prefetched."""

from typing import NamedTuple

from fastapi import Request
from msgspec import DecodeError, Struct
from msgspec.json import decode, encode

from schemas.errors import RefusedError
from scoring.charts.chart import today
from scoring.charts.documents import refusal
from scoring.charts.filling import Filled
from scoring.charts.topics import PATIENT
from service.ehr.adapters import task_of
from service.ehr.hooks.calls import SAFE_ID, read_with_pages
from service.ehr.hooks.fetching import Fetcher
from service.ehr.hooks.queries import queries_for
from service.ehr.servers import Server
from service.http.bodies import work_on
from service.models import Loaded

# Every kind that is ever fetched.
RESOURCES = (
    *("Patient", "Observation", "Condition", "Procedure"),
    *("MedicationRequest", "Medication", "FamilyMemberHistory"),
)


class _Name(Struct):
    use: str = ""
    text: str = ""
    family: str = ""
    given: tuple[str | None, ...] = ()


class _Person(Struct, rename="camel"):
    name: tuple[_Name, ...] = ()
    birth_date: str = ""


class WholeChart(NamedTuple):
    """The name and the date of birth are empty if the chart lacks them."""

    filled: Filled
    name: str
    birth_date: str


async def fetch_chart(
    request: Request, server: Server, token: str, patient_id: str, model: Loaded
) -> WholeChart:
    """What does not arrive leaves gaps. Raises `RefusedError` without this very Patient."""
    if not SAFE_ID.fullmatch(patient_id):
        raise refusal("structure", "No patient is named.")
    task, fetcher = task_of(request, model, today()), Fetcher(request, server, token)
    queries = queries_for(task.schema, task.terminology)
    pages = await fetcher.pages_of([query.fetch(patient_id) for query in queries])
    [own] = (own for fetch, own in pages.items() if fetch.scope.topic == PATIENT)
    if not own:
        raise refusal("unretrieved", f"The Patient did not come: {'; '.join(fetcher.faults)}.")
    call = encode({"hook": "patient-view", "context": {"patientId": patient_id}})
    filled = await read_with_pages(request, task, call, pages)
    if isinstance(filled, RefusedError):
        raise filled
    return WholeChart(filled, *await work_on(request, bytes(own[0]), _identify))


def _identify(patient: bytes) -> tuple[str, str]:
    """The official name, or else the first that is still in use, and the date of birth."""
    try:
        person = decode(patient, type=_Person)
    except DecodeError:
        raise refusal("structure", "The Patient's name cannot be read.") from None
    name = min(
        person.name,
        key=lambda each: (each.use != "official", each.use in ("old", "maiden")),
        default=_Name(),
    )
    return name.text or " ".join(filter(None, (*name.given, name.family))), person.birth_date
