"""One patient's resources, gathered from bundles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import msgspec
from pydantic import ValidationError

from service.ehr.bundles import Json, objects_at, refusal, resources_in
from service.ehr.resources import Condition, Observation, Patient, Resource

Kind = TypeVar("Kind", bound=Resource)

_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
# These can be about someone else, or about no one, in a single patient's bundle.
_NOT_THE_PATIENTS_OWN = ("Patient", "Group", "List", "Basic")
# An Observation without a status is read too, so that it is refused and not passed over.
_STATUSES_READ = ("final", "amended", "corrected", None)


class _Entry(NamedTuple):
    place: int
    url: str
    resource: Json


@dataclass(frozen=True)
class Chart:
    patient: Patient
    observations: list[_Entry]
    conditions: list[Condition]
    # False when a search of diagnoses failed or was cut short, so that absence proves nothing.
    lists_all_conditions: bool

    def observations_of(self, codes: Iterable[str]) -> list[Observation]:
        """The settled ones that may hold one of the codes. A fault in any other does not matter."""
        mentions = re.compile("|".join(codes).encode()).search
        return [_parse(Observation, entry) for text, entry in self._settled if mentions(text)]

    @cached_property
    def _settled(self) -> list[tuple[bytes, _Entry]]:
        return [
            (msgspec.json.encode([entry.resource.get(key) for key in ("code", "component")]), entry)
            for entry in self.observations
            if entry.resource.get("status") in _STATUSES_READ
        ]


def read_chart(documents: Iterable[object], *, lists_all_conditions: bool) -> Chart:
    """`documents` are Bundles or single resources."""
    found = (each for document in documents for each in resources_in(document))
    entries = [_Entry(place, *each) for place, each in enumerate(found, start=1)]
    patients, observations, conditions = (
        [entry for entry in entries if entry.resource["resourceType"] == kind]
        for kind in ("Patient", "Observation", "Condition")
    )
    if not patients:
        raise refusal("required", "The bundle holds no Patient: add one.")
    patient, stated = _parse(Patient, patients[0]), patients[0].resource
    addresses = {entry.url for entry in patients} | {f"urn:uuid:{patient.id}"}
    if any(other.resource != stated for other in patients) or any(
        _is_about_another(entry.resource, stated, addresses) for entry in entries
    ):
        raise refusal("several_patients", "It holds more than one patient's data: send one's.")
    diagnoses = [_parse(Condition, entry) for entry in conditions]
    return Chart(patient, observations, diagnoses, lists_all_conditions)


def _is_about_another(resource: Json, patient: Json, addresses: set[str]) -> bool:
    subject = resource.get("subject") or resource.get("patient")
    if resource["resourceType"] in _NOT_THE_PATIENTS_OWN or not isinstance(subject, dict):
        return False
    if target := str(subject.get("reference") or "").partition("/_history/")[0]:
        return not (target in addresses or f"/{target}".endswith(f"/Patient/{patient.get('id')}"))
    given = subject.get("identifier")
    return isinstance(given, dict) and not any(
        own.get("value") == given.get("value") and given.get("system") in (None, own.get("system"))
        for own in objects_at(patient, "identifier")
    )


def _parse(kind: type[Kind], entry: _Entry) -> Kind:
    name, identifier = kind.__name__, entry.resource.get("id")
    has_id = isinstance(identifier, str) and _ID.fullmatch(identifier)
    address = f"{name}/{identifier}" if has_id else entry.url
    try:
        return kind.model_validate(entry.resource | {"address": address})
    except ValidationError as error:
        path = ".".join(map(str, (name, *error.errors()[0]["loc"])))
        fault = f"In resource number {entry.place}, {path} is absent or not valid R4."
        raise refusal("structure", fault) from None
