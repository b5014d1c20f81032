"""A patient's form, made from a dataset's definition. The rules are the record schema's own."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from schemas.definition import SUBJECT
from schemas.errors import Problem
from schemas.fields import ClinicalField, Value
from schemas.records import RecordSchema
from service.web.units import Units, factor_of, number_text

# "1,200" could be read in two ways, so a comma is never followed by exactly three digits.
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|\d+,(?!\d{3}$)\d+)", re.ASCII)
# The value of a choice's "Not measured" answer. A blank is no category's label.
UNMEASURED = " "


@dataclass(frozen=True)
class FormInput:
    """One question, and the answer as it was typed."""

    name: str
    field: ClinicalField
    may_be_unmeasured: bool
    is_exclusion: bool
    text: str = ""
    unit: str | None = None
    unmeasured: bool = False
    error: str = ""

    @property
    def value(self) -> Value:
        """What `/predict` would be sent. Text that is no number is passed on, to be refused."""
        if self.unmeasured and not self.text:
            return None
        if self.field.type != "number" or self.unmeasured or not NUMBER.fullmatch(self.text):
            return self.text
        factor = factor_of(self.field, self.unit)
        if factor is None:
            return self.text
        converted = float(self.text.replace(",", ".")) * factor
        return round(converted, 0) if self.field.whole and factor != 1 else converted

    def advice(self, problem: Problem) -> str:
        """The broken rule, in the terms of the form and of the unit that was chosen."""
        if problem.rule == "population":
            return problem.message
        if self.field.type != "number":
            return "Choose an answer."
        if self.unmeasured and self.text:
            return "Enter a value or tick “Not measured”, but not both."
        factor = factor_of(self.field, self.unit)
        if factor is None:
            return "Choose one of the listed units."
        if not self.text and self.may_be_unmeasured:
            return "Enter a value, or tick “Not measured”."
        number = "a whole number" if self.field.whole else "a number"
        if not self.field.range:
            return f"Enter {number}."
        low, high = (number_text(edge / factor, digits=4) for edge in self.field.range)
        span = f"{low} to {high} {self.unit or ''}".rstrip()
        return f"Enter {number} from {span}.{self._other_unit_hint(factor)}"

    def _other_unit_hint(self, factor: float) -> str:
        value = self.value
        if isinstance(value, float) and self.field.range:
            low, high = self.field.range
            for unit, other in ((self.field.unit, 1.0), *self.field.other_units.items()):
                if low <= value / factor * other <= high and unit != self.unit:
                    return f" If this value is in {unit}, change the unit."
        return ""


@dataclass(frozen=True)
class PatientForm:
    entries: tuple[FormInput, ...]
    subject: str = ""
    subject_error: str = ""
    # What is wrong with the entries as a whole.
    error: str = ""

    @classmethod
    def blank(cls, schema: RecordSchema, units: Units) -> Self:
        """The exclusions first, then the needed fields in the definition's order."""
        definition = schema.definition
        exclusions = [
            FormInput(name, field, may_be_unmeasured=False, is_exclusion=True)
            for name, field in definition.population.exclusions.items()
        ]
        inputs = [
            FormInput(name, field, schema.may_be_null(name), False, unit=units.of(field))
            for name, field in definition.fields.items()
            if name in schema.needed
        ]
        return cls((*exclusions, *inputs))

    def filled(self, values: Mapping[str, Value], subject: str = "") -> Self:
        """With the values of a patient who was accepted, and so met no exclusion."""
        entries = (
            _filled(entry, False if entry.is_exclusion else values[entry.name])
            for entry in self.entries
        )
        return replace(self, entries=tuple(entries), subject=subject)

    def submitted(self, posted: Mapping[str, str]) -> Self:
        entries = (_submitted(entry, posted) for entry in self.entries)
        return replace(self, entries=tuple(entries), subject=posted.get(SUBJECT, "").strip())

    @property
    def record(self) -> dict[str, Value]:
        # An exclusion that is null passes in the API; here the question must be answered.
        record = {e.name: e.text if e.is_exclusion else e.value for e in self.entries}
        return record | {SUBJECT: self.subject or None}

    def refused(self, problems: list[Problem]) -> Self:
        by_field = {problem.field: problem for problem in problems}
        entries = tuple(
            replace(entry, error=entry.advice(by_field[entry.name]))
            if entry.name in by_field
            else entry
            for entry in self.entries
        )
        error = subject_error = ""
        if "" in by_field:
            labels = ", ".join(entry.field.label for entry in entries if entry.unmeasured)
            error = f"At most a third of the values may be unmeasured. Enter more of: {labels}."
        if SUBJECT in by_field:
            subject_error = by_field[SUBJECT].message.replace("Send", "Enter", 1)
        return replace(self, entries=entries, error=error, subject_error=subject_error)

    @property
    def has_errors(self) -> bool:
        return bool(self.error or self.subject_error or any(e.error for e in self.entries))


def _submitted(entry: FormInput, posted: Mapping[str, str]) -> FormInput:
    text = posted.get(f"value.{entry.name}", "")
    if entry.field.type == "number":
        unmeasured = f"unmeasured.{entry.name}" in posted
    else:
        unmeasured = text == UNMEASURED
    unit = posted.get(f"unit.{entry.name}", entry.field.unit)
    return replace(entry, text=text.strip(), unit=unit, unmeasured=unmeasured)


def _filled(entry: FormInput, value: Value) -> FormInput:
    if value is None:
        return replace(entry, unmeasured=True)
    if isinstance(value, bool):
        return replace(entry, text="yes" if value else "no")
    if isinstance(value, str):
        return replace(entry, text=value)
    # Rounding a value into another unit would change it, and with it the comparison.
    converted = value / (factor_of(entry.field, entry.unit) or 1)
    if number_text(converted, digits=6) != number_text(converted):
        return replace(entry, text=number_text(value), unit=entry.field.unit)
    return replace(entry, text=number_text(converted))
