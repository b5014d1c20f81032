"""One patient's rows, sorted into the chart's resources and what is known beside them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import Any

import msgspec
from msgspec import Struct

from pipelines.extraction.source import CAUSE_OF_DEATH, SPAN, UNREAD_OBSERVATION
from scoring.charts.documents import concept_in
from scoring.charts.resources import Concept, instant_of
from scoring.charts.topics import PATIENT


class _Identity(Struct, rename="camel", gc=False):
    resource_type: str
    id: Any = None


class _Span(Struct):
    start: date
    end: date


_identity_of = msgspec.json.Decoder(_Identity).decode
_BESIDE = (SPAN, CAUSE_OF_DEATH, UNREAD_OBSERVATION)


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
        spans = (msgspec.json.decode(json, type=_Span) for json in self._beside[SPAN])
        self.spans = sorted((each.start, each.end) for each in spans)

    def concepts(self, kind: str) -> list[Concept]:
        """Those of CAUSE_OF_DEATH or UNREAD_OBSERVATION. Raises `RefusedError`."""
        return [concept_in(json, kind) for json in self._beside[kind]]

    def observed_until(self, day: date) -> date | None:
        """The end of the unbroken observation that includes the day."""
        until = None
        for start, end in self.spans:
            if until and (start - until).days <= 1:
                until = max(end, until)
            elif start <= day <= end:
                until = end
        return until


def _is_newer(*pair: bytes) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        one, other = (instant_of(msgspec.json.decode(it)["meta"]["lastUpdated"]) for it in pair)
        return one > other
    return False
