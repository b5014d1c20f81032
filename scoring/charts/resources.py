"""The parts of FHIR resources that are read. Whatever else a resource holds is ignored."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any

from msgspec import Meta, Struct, field, msgpack

from scoring.charts.codes import Code, CodeSet, code_of

UCUM = "http://unitsofmeasure.org"
YEARS = ("a", "y", "yr", "year", "years")
# What a concept means is kept for the next chart, unless it is longer than any real one.
_MOST_KEPT_BYTES = 1000
_TO_FIRST_DAY = {len("YYYY"): "-01-01", len("YYYY-MM"): "-01"}
_ABSENT = ("data-absent-reason", "NullFlavor", "nullFlavor")
_LATIN_WORD = re.compile("[A-Za-z]{4}")
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]")


class Instant(datetime):
    """A FHIR date or time, always with a zone."""

    # For a date that stops at the year or the month.
    _last_day: date | None = None

    @property
    def last_day(self) -> date:
        """The latest day that it may stand for."""
        return self._last_day or self.date()


def instant_of(text: object) -> Instant:
    """A date may stop at the year or the month, and then stands for its first day.

    >>> instant_of("2020-05").isoformat()
    '2020-05-01T00:00:00+00:00'
    """
    text = str(text)
    if len(text) > len("YYYY-MM-DD"):
        moment = Instant.fromisoformat(text)
        return moment if moment.tzinfo else Instant.combine(moment, moment.time(), UTC)
    if not (rest := _TO_FIRST_DAY.get(len(text))):
        return Instant.fromisoformat(f"{text}T00:00Z")
    moment = Instant.fromisoformat(f"{text}{rest}T00:00Z")
    year, month = moment.year, 12 if len(text) == len("YYYY") else moment.month
    moment._last_day = date(year, month, monthrange(year, month)[1])
    return moment


class Element(Struct, rename="camel", frozen=True, kw_only=True):
    pass


class Coding(Element, frozen=True):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class Extension(Element, frozen=True):
    url: str = ""
    value_code: str | None = None
    value_coding: Coding = Coding()
    value_codeable_concept: "Concept | None" = None
    extension: tuple["Extension", ...] = ()


class _Meaning:
    """A concept's codes and names, and what has been found out about them."""

    def __init__(self, packed: bytes) -> None:
        coding, text = msgpack.decode(packed, type=tuple[list[Coding], str | None])
        self.codes = [code_of(each.system or "", each.code) for each in coding if each.code]
        self.names = set(filter(None, (text, *(each.display for each in coding))))
        self.is_named = any(
            _LATIN_WORD.search(name) or not _OTHER_SCRIPT.search(name) for name in self.names
        )
        self.is_in: dict[CodeSet, bool] = {}
        self.is_like: dict[CodeSet, bool] = {}


_kept_meaning = lru_cache(maxsize=8192)(_Meaning)


class Concept(Element, frozen=True, dict=True):
    coding: tuple[Coding, ...] = ()
    text: str | None = None
    extension: tuple[Extension, ...] = ()

    @cached_property
    def _meaning(self) -> _Meaning:
        packed = msgpack.encode((self.coding, self.text))
        return _kept_meaning(packed) if len(packed) <= _MOST_KEPT_BYTES else _Meaning(packed)

    @property
    def codes(self) -> list[Code]:
        return self._meaning.codes

    @property
    def names(self) -> set[str]:
        return self._meaning.names

    @property
    def is_named(self) -> bool:
        """Whether it has a name in the Latin alphabet, the only one in which words are listed."""
        return self._meaning.is_named

    @property
    def is_masked(self) -> bool:
        """Whether all that it holds is a reason for the absence of a code."""
        addresses = [*(c.system or "" for c in self.coding), *(e.url for e in self.extension)]
        is_absent = bool(addresses) and all(address.endswith(_ABSENT) for address in addresses)
        return is_absent and self.names <= {each.display for each in self.coding}

    def is_in(self, known: CodeSet) -> bool:
        """Whether one of its codes is in the set."""
        found = self._meaning.is_in
        if known not in found:
            found[known] = known.holds(self.codes)
        return found[known]

    def is_like(self, known: CodeSet) -> bool:
        """Whether one of its codes is in the set, or one of its names fits the set's words."""
        found = self._meaning.is_like
        if known not in found:
            found[known] = self.is_in(known) or known.fits(self.names)
        return found[known]

    def is_among(self, *codes: str) -> bool:
        """For a status, whose system is beyond doubt."""
        return not {each.code for each in self.coding}.isdisjoint(codes)


class Quantity(Element, frozen=True):
    value: Annotated[float, Meta(gt=-1e30, lt=1e30)] | None = None
    comparator: str | None = None
    unit: str | None = None
    system: str | None = None
    code: str | None = None

    @property
    def unit_name(self) -> str | None:
        """`unit` is free text, so it counts only where there is no UCUM code."""
        is_ucum = self.system in (None, UCUM)
        return (self.code or self.unit) if is_ucum else (self.unit or self.code)

    @property
    def years(self) -> float | None:
        """An age, if it is an exact number of years."""
        return self.value if self.unit_name in YEARS and not self.comparator else None


class Period(Element, frozen=True):
    start: Instant | None = None
    end: Instant | None = None


class Identifier(Element, frozen=True):
    system: str | None = None
    value: str | None = None


class Reference(Element, frozen=True):
    reference: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class Resource(Element, frozen=True, kw_only=True):
    id: str = ""
    # How a RiskAssessment refers to it.
    address: str = ""
    # Any of these can reverse what the resource means, and none is understood here.
    modifier_extension: tuple[Extension, ...] = ()


class Component(Resource, frozen=True, kw_only=True):
    """A code with a value: an Observation, or a part of one."""

    code: Concept
    value_quantity: Quantity | None = None
    value_codeable_concept: Concept | None = None
    value_integer: Annotated[int, Meta(ge=-(2**31), lt=2**31)] | None = None
    value_string: str | None = None
    value_range: dict[str, Any] | None = None


class Observation(Component, frozen=True, kw_only=True):
    status: str
    # Whom or what it is about, if not the patient: a fetus, a donor or a relative.
    focus: tuple[Reference, ...] = ()
    effective_date_time: Instant | None = None
    effective_instant: Instant | None = None
    effective_period: Period = Period()
    issued: Instant | None = None
    component: tuple[Component, ...] = ()

    def parts_in(self, codes: CodeSet) -> list[Component]:
        """Itself and its components, as far as their codes are in the set."""
        return [part for part in (self, *self.component) if part.code.is_in(codes)]

    @property
    def time(self) -> Instant | None:
        """When it was last known to hold, which is never later than it was issued.

        A period may end on the day of the query. An open one is a state that held when it was
        issued, if its value is coded, and otherwise the start of a measurement.
        """
        if stated := self.effective_date_time or self.effective_instant:
            return stated
        start, end, issued = self.effective_period.start, self.effective_period.end, self.issued
        if end:
            return min(end, issued or end)
        return (issued or start) if self.value_codeable_concept else (start or issued)


class Condition(Resource, frozen=True):
    code: Concept = Concept()
    clinical_status: Concept = Concept()
    verification_status: Concept = Concept()
    onset_date_time: Instant | None = None
    onset_period: Period = Period()
    onset_age: Quantity = Quantity()
    onset_string: str | None = None
    recorded_date: Instant | None = None
    abatement_date_time: Instant | None = None
    abatement_period: Period = Period()
    # Set by a chart of a past day, for one whose dates do not show that it had begun.
    may_be_later: bool = field(default=False, name=" later")

    @property
    def onset(self) -> Instant | None:
        return self.onset_date_time or self.onset_period.start

    @property
    def time(self) -> Instant | None:
        """When it began, or failing that when it was recorded."""
        return self.onset or self.recorded_date

    @property
    def end(self) -> Instant | None:
        return self.abatement_date_time or self.abatement_period.end

    @property
    def is_unsure(self) -> bool:
        is_open = self.verification_status.is_among("unconfirmed", "provisional", "differential")
        return is_open or self.may_be_later or bool(self.modifier_extension)


class Procedure(Resource, frozen=True):
    code: Concept = Concept()
    status: str | None = None
    performed_date_time: Instant | None = None
    performed_period: Period = Period()

    @property
    def time(self) -> Instant | None:
        return self.performed_date_time or self.performed_period.start or self.performed_period.end


class Ingredient(Element, frozen=True):
    item_codeable_concept: Concept = Concept()
    item_reference: Reference = Reference()


class Medication(Resource, frozen=True):
    code: Concept = Concept()
    ingredient: tuple[Ingredient, ...] = ()


class Repeat(Element, frozen=True):
    bounds_period: Period = Period()


class Timing(Element, frozen=True):
    repeat: Repeat = Repeat()


class Dosage(Element, frozen=True):
    timing: Timing = Timing()


class DispenseRequest(Element, frozen=True):
    validity_period: Period = Period()


class MedicationUse(Resource, frozen=True):
    """A MedicationRequest, MedicationStatement, MedicationDispense or MedicationAdministration."""

    status: str | None = None
    intent: str | None = None
    do_not_perform: bool = False
    medication_codeable_concept: Concept = Concept()
    medication_reference: Reference = Reference()
    contained: tuple[Medication, ...] = ()
    reason_code: tuple[Concept, ...] = ()
    authored_on: Instant | None = None
    effective_date_time: Instant | None = None
    effective_period: Period = Period()
    when_handed_over: Instant | None = None
    date_asserted: Instant | None = None
    dosage_instruction: tuple[Dosage, ...] = ()
    dispense_request: DispenseRequest = DispenseRequest()

    @property
    def start(self) -> Instant | None:
        stated = self.effective_period.start or self.effective_date_time
        stated = stated or self.authored_on or self.when_handed_over or self.date_asserted
        planned = (each.timing.repeat.bounds_period.start for each in self.dosage_instruction)
        return stated or self.dispense_request.validity_period.start or next(planned, None)

    @property
    def planned_end(self) -> Instant | None:
        """When an order's last dosage runs out, or else the order itself."""
        ends = [each.timing.repeat.bounds_period.end for each in self.dosage_instruction]
        if ends and all(ends):
            return max(filter(None, ends))
        return self.dispense_request.validity_period.end


class FamilyMemberHistory(Resource, frozen=True):
    status: str | None = None
    date: Instant | None = None
    data_absent_reason: Concept | None = None
    relationship: Concept = Concept()
    sex: Concept = Concept()
    condition: tuple[Condition, ...] = ()


class Section(Resource, frozen=True):
    """A Composition, one of its sections, or a List that is empty for a reason."""

    code: Concept = Concept()
    entry: tuple[Reference, ...] = ()
    empty_reason: Concept = Concept()
    section: tuple["Section", ...] = ()

    def with_parts(self) -> Iterator["Section"]:
        yield self
        for part in self.section:
            yield from part.with_parts()


class Issue(Element, frozen=True):
    severity: str = "error"
    code: str = ""
    details: Concept = Concept()
    diagnostics: str = ""


class OperationOutcome(Resource, frozen=True):
    issue: tuple[Issue, ...] = ()


class Patient(Resource, frozen=True):
    identifier: tuple[Identifier, ...] = ()
    gender: str | None = None
    birth_date: Annotated[str, Meta(pattern=r"^[0-9]{4}(-[0-9]{2}){0,2}$")] | None = None
    deceased_boolean: bool = False
    deceased_date_time: str | None = None
    extension: tuple[Extension, ...] = ()
