"""The parts of FHIR resources that are read. Whatever else a resource holds is ignored."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

# A code system goes by its URL or its OID. Each country's edition of ICD-10 has its own URL, and
# keeps the international categories.
_OID = r"urn:oid:2\.16\.840\.1\.113883\.6\."
LOINC_URL = "http://loinc.org"
LOINC = re.compile(rf"^({re.escape(LOINC_URL)}|{_OID}1)$")
SNOMED = re.compile(rf"^(http://snomed\.info/sct(/.*)?|{_OID}96)$")
ICD10 = re.compile(rf"\bicd-?10(?!-?pcs)|^{_OID}(3|90)$", re.IGNORECASE)
UCUM = "http://unitsofmeasure.org"


def instant_of(text: object) -> datetime:
    """A date may stop at the year or the month, and then stands for its first day.

    >>> instant_of("2020-05").isoformat()
    '2020-05-01T00:00:00+00:00'
    """
    text = str(text)
    moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Instant = Annotated[datetime, BeforeValidator(instant_of)]


class Element(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, hide_input_in_errors=True)


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Element):
    coding: tuple[Coding, ...] = ()
    text: str = ""

    def codes(self, system: re.Pattern[str] | None = None) -> set[str]:
        return {each.code for each in self.coding if system is None or system.search(each.system)}

    @property
    def names(self) -> list[str]:
        return [self.text, *(each.display for each in self.coding)]


class Quantity(Element):
    value: Annotated[float, Field(strict=True, gt=-1e30, lt=1e30)] | None = None
    comparator: str | None = None
    unit: str | None = None
    system: str | None = None
    code: str | None = None

    @property
    def unit_name(self) -> str | None:
        """`unit` is free text, so it counts only where there is no UCUM code."""
        return self.code if self.code and self.system in (None, UCUM) else self.unit


class Period(Element):
    start: Instant | None = None
    end: Instant | None = None


class Component(Element):
    code: Concept
    value_quantity: Quantity | None = None
    value_codeable_concept: Concept | None = None
    value_integer: Annotated[int, Field(strict=True, ge=-(2**31), lt=2**31)] | None = None
    value_string: str | None = None
    value_range: dict[str, Any] | None = None


class Resource(Element):
    id: str = ""
    # How a RiskAssessment refers to it.
    address: str = ""


class Observation(Resource, Component):
    status: str
    effective_date_time: Instant | None = None
    effective_instant: Instant | None = None
    effective_period: Period = Period()
    issued: Instant | None = None
    component: tuple[Component, ...] = ()

    @property
    def time(self) -> datetime | None:
        period = self.effective_period
        stated = self.effective_date_time or self.effective_instant
        return stated or period.end or period.start or self.issued


class Condition(Resource):
    code: Concept = Concept()
    clinical_status: Concept = Concept()
    verification_status: Concept = Concept()
    onset_date_time: Instant | None = None
    onset_period: Period = Period()
    abatement_date_time: Instant | None = None
    abatement_period: Period = Period()


class Extension(Element):
    url: str = ""
    value_code: str | None = None
    value_coding: Coding = Coding()


class Patient(Resource):
    gender: str | None = None
    birth_date: Annotated[str, Field(pattern=r"^[0-9]{4}(-[0-9]{2}){0,2}$")] | None = None
    deceased_boolean: StrictBool = False
    deceased_date_time: str | None = None
    extension: tuple[Extension, ...] = ()
