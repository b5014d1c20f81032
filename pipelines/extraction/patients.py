"""One patient's rows, sorted into the chart's resources and what is known beside them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import msgspec
from msgspec import Struct

from pipelines.extraction.source import (
    CAUSE_OF_DEATH,
    CONTACTS,
    OBSERVATION_PERIOD,
    UNREAD_OBSERVATION,
)
from scoring.charts.documents import concept_in, decode
from scoring.charts.resources import Concept, instant_of
from scoring.charts.topics import PATIENT


class _Identity(Struct, rename="camel", gc=False):
    resource_type: str
    id: Any = None


class _Meta(Struct, rename="camel"):
    last_updated: str = ""


class _Versioned(Struct):
    meta: _Meta = msgspec.field(default_factory=_Meta)


class _Span(Struct):
    start: str
    end: str


_identity_of = msgspec.json.Decoder(_Identity).decode
_BESIDE = (OBSERVATION_PERIOD, CONTACTS, CAUSE_OF_DEATH, UNREAD_OBSERVATION)


class PatientRows:
    """Of a resource that comes twice, the one updated last is kept, or else the later one."""

    def __init__(self, rows: Iterable[bytes]) -> None:
        self._beside: dict[str, set[bytes]] = {kind: set() for kind in _BESIDE}
        self.has_patient, self.repeats = False, 0
        resources: dict[object, bytes] = {}
        for json in rows:
            identity = _identity_of(json)
            if (kind := identity.resource_type) in self._beside:
                self._beside[kind].add(json)
                continue
            self.has_patient |= kind == PATIENT
            key = (kind, str(identity.id)) if identity.id else len(resources)
            if earlier := resources.get(key):
                # A Medication comes with each order, and that is no repeat in the source.
                self.repeats += kind != "Medication"
                if earlier == json or _is_newer(earlier, json):
                    continue
            resources[key] = json
        self.resources = list(resources.values())

    def concepts(self, kind: str) -> list[Concept]:
        """Those of CAUSE_OF_DEATH or UNREAD_OBSERVATION. Raises `RefusedError`."""
        return [concept_in(json, kind) for json in self._beside[kind]]

    def spans(self, kind: str) -> list[tuple[date, date]]:
        """The first and last days of each OBSERVATION_PERIOD or CONTACTS, in order."""
        spans = (decode(json, _Span, kind) for json in self._beside[kind])
        return sorted((instant_of(s.start).date(), instant_of(s.end).date()) for s in spans)

    def observed_until(self, day: date) -> date | None:
        """The end of the unbroken observation that includes the day."""
        until = None
        for start, end in self.spans(OBSERVATION_PERIOD):
            if until and (start - until).days <= 1:
                until = max(end, until)
            elif start <= day <= end:
                until = end
        return until


def _is_newer(one: bytes, other: bytes) -> bool:
    with suppress(ValueError, msgspec.DecodeError):
        return _updated(one) > _updated(other)
    return False


def _updated(json: bytes) -> datetime:
    return instant_of(msgspec.json.decode(json, type=_Versioned).meta.last_updated)
