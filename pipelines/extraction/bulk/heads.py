"""The few parts of a line that say whose it is, and whether any reader needs it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from pipelines.extraction.source import UNREAD_OBSERVATION
from schemas.errors import RefusedError
from scoring.charts.documents import codes_in, decode, plain_reference
from scoring.charts.resources import Concept, instant_of

UUID = "urn:uuid:"


class _Reference(Struct, gc=False):
    reference: Any = None


class _Period(Struct, gc=False):
    start: Any = None


# Any JSON fits these, so that a fault in one patient's resource is left to the chart's reader.
_AnyReference = _Reference | list[Any] | str | float | bool | None
_AnyPeriod = _Period | list[Any] | str | float | bool | None


class Head(Struct, rename="camel", gc=False):
    resource_type: str
    id: Any = None
    status: Any = None
    subject: _AnyReference = None
    patient: _AnyReference = None
    medication_reference: _AnyReference = None
    code: Raw = Raw()
    component: Raw = Raw()
    effective_date_time: Any = None
    recorded_date: Any = None
    onset_date_time: Any = None
    authored_on: Any = None
    performed_date_time: Any = None
    occurrence_date_time: Any = None
    when_handed_over: Any = None
    issued: Any = None
    period: _AnyPeriod = None
    effective_period: _AnyPeriod = None
    performed_period: _AnyPeriod = None

    def day(self) -> str:
        """When the patient was seen, as an ISO date. Empty if it does not say."""
        period = self.period or self.effective_period or self.performed_period
        moment = (
            self.effective_date_time
            or (type(period) is _Period and period.start)
            or self.recorded_date
            or self.onset_date_time
            or self.authored_on
            or self.performed_date_time
            or self.occurrence_date_time
            or self.when_handed_over
            or self.issued
        )
        return _whole_date(moment[:10]) if type(moment) is str else ""


@lru_cache(maxsize=2**16)
def _whole_date(text: str) -> str:
    try:
        return str(instant_of(text).date())
    except ValueError:
        return ""


head_of = msgspec.json.Decoder(Head).decode


def target_of(reference: _AnyReference) -> str:
    """The text of a reference. Empty if it has none."""
    target = type(reference) is _Reference and reference.reference
    return target if type(target) is str else ""


def id_in(target: str, kind: str) -> str:
    """The id that a reference gives, if it can be to a resource of this type.

    >>> [id_in(t, "Patient") for t in ("https://a.example/Patient/1", "urn:uuid:2", "Group/3")]
    ['1', '2', '']
    """
    if target.startswith(UUID):
        return target.removeprefix(UUID)
    its_kind, _, its_id = plain_reference(target).partition("/")
    return its_id if its_kind == kind else ""


def observation_filter(needed: frozenset[str]) -> Callable[[Head, bytes], bytes | None]:
    """Gives what is to be kept of an Observation: its line, its unknown code, or nothing."""

    @lru_cache(maxsize=2**14)
    def judged(code: bytes) -> tuple[bool, bytes | None]:
        try:
            concept = decode(code, Concept, "")
        except RefusedError:
            return not needed.isdisjoint(codes_in(code)), None
        is_known = any(each.system == "loinc" for each in concept.codes)
        unread = b'{"resourceType":"%s","code":%s}' % (UNREAD_OBSERVATION.encode(), code)
        return any(each.code in needed for each in concept.codes), None if is_known else unread

    def kept(head: Head, line: bytes) -> bytes | None:
        is_needed, otherwise = judged(bytes(head.code))
        if is_needed or (head.component and not needed.isdisjoint(codes_in(head.component))):
            return line
        return otherwise

    return kept
