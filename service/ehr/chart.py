"""One patient's resources, gathered from bundles."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
from pydantic import ValidationError

from schemas.errors import Problem, RefusedError
from service.ehr.resources import Condition, Observation, Patient, Resource

Kind = TypeVar("Kind", bound=Resource)
Json = dict[str, Any]

_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
# These can be about someone else, or about no one, in a single patient's bundle.
_NOT_THE_PATIENTS_OWN = ("Patient", "Group", "List", "Basic")


@dataclass(frozen=True)
class Chart:
    patient: Patient
    observations: list[tuple[str, Json]]
    conditions: list[Condition]
    # False when a search of diagnoses failed or was cut short, so that absence proves nothing.
    lists_all_conditions: bool

    def observations_of(self, codes: Iterable[str]) -> list[Observation]:
        """Those that may hold one of the codes. A fault in any other does not matter."""
        mentions = re.compile("|".join(codes).encode()).search
        return [
            _parse(Observation, url, resource)
            for url, resource in self.observations
            if mentions(msgspec.json.encode((resource.get("code"), resource.get("component"))))
        ]


def read_chart(documents: Iterable[object], *, conditions_known: bool = True) -> Chart:
    """`documents` are Bundles or single resources."""
    entries: list[tuple[str, Json]] = []
    for document in documents:
        found = list(_entries(document))
        entries += found
        if _has_more_pages(document) and not _holds_only(found, "Observation"):
            conditions_known = False
    patients = [(url, each) for url, each in entries if each["resourceType"] == "Patient"]
    if not patients:
        raise _refusal("required", "The bundle holds no Patient: add one.")
    patient = _parse(Patient, *patients[0])
    addresses = {url for url, _ in patients} | {f"urn:uuid:{patient.id}"}
    if any(other != patients[0][1] for _, other in patients) or any(
        _is_about_another(resource, patient, addresses) for _, resource in entries
    ):
        raise _refusal("several_patients", "It holds more than one patient's data: send one's.")
    observations = [(url, it) for url, it in entries if it["resourceType"] == "Observation"]
    conditions = [
        _parse(Condition, url, it) for url, it in entries if it["resourceType"] == "Condition"
    ]
    return Chart(patient, observations, conditions, conditions_known)


def _entries(document: object, url: object = "") -> Iterator[tuple[str, Json]]:
    if not (isinstance(document, dict) and isinstance(document.get("resourceType"), str)):
        raise _refusal("structure", "Something in it is not a FHIR resource: send R4 JSON.")
    if document["resourceType"] != "Bundle":
        yield url if isinstance(url, str) else "", document
        return
    entries = document.get("entry", [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise _refusal("structure", "Bundle.entry is not a list of entries: send R4 JSON.")
    for entry in entries:
        if "resource" in entry:
            yield from _entries(entry["resource"], entry.get("fullUrl"))


def _has_more_pages(document: Any) -> bool:
    links = document.get("link")
    return isinstance(links, list) and any(
        isinstance(link, dict) and link.get("relation") == "next" for link in links
    )


def _holds_only(entries: list[tuple[str, Json]], kind: str) -> bool:
    return bool(entries) and all(resource["resourceType"] == kind for _, resource in entries)


def _is_about_another(resource: Json, patient: Patient, addresses: set[str]) -> bool:
    subject = resource.get("subject") or resource.get("patient")
    if resource["resourceType"] in _NOT_THE_PATIENTS_OWN or not isinstance(subject, dict):
        return False
    target = str(subject.get("reference") or "").partition("/_history/")[0]
    is_this_one = target in addresses or f"/{target}".endswith(f"/Patient/{patient.id}")
    return bool(target) and not is_this_one


def _parse(kind: type[Kind], url: str, resource: Json) -> Kind:
    name, identifier = kind.__name__, resource.get("id")
    has_id = isinstance(identifier, str) and _ID.fullmatch(identifier)
    address = f"{name}/{identifier}" if has_id else url
    try:
        return kind.model_validate(resource | {"address": address})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise _refusal("structure", f"{name}.{place} is absent or not valid R4.") from None


def _refusal(rule: str, message: str) -> RefusedError:
    return RefusedError([Problem("", rule, message)])
