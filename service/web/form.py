"""A patient's form, made from a model's definition. The rules are the record schema's own."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from schemas.definition import SUBJECT
from schemas.fields import ClinicalField, Value
from schemas.records import RecordSchema
from service.web.units import Units, limits_in, number_text, offered, shown_number, split_bound
from service.wording import label_in_words

# A laboratory's bound may come before the number.
_TYPED = re.compile(r"(?P<bound>[<>≤≥]=?)? *(?P<digits>[-+]?(\d+[.,]?\d*|[.,]\d+))", re.ASCII)
# "1,200" could be read in two ways.
AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}", re.ASCII)
# The value of a choice's "Not measured" answer. A blank is no category's label.
UNMEASURED = " "


@dataclass(frozen=True)
class FormInput:
    """One question, and the answer as it was typed."""

    name: str
    field: ClinicalField
    # A screening question settles whether the model applies. A source serves to derive another.
    # A pathway's question may be left open, until the answer turns out to need it.
    kind: Literal["screening", "input", "optional", "source", "pathway"]
    may_be_unmeasured: bool = False
    # The fields that it can be worked out from, if the form has them.
    sources: tuple[str, ...] = ()
    hint: str = ""
    text: str = ""
    unit: str | None = None
    unmeasured: bool = False
    # The number behind a text that was rounded for display, until the text or the unit is changed.
    exact: Value = None
    # Where a value that was filled in came from, likewise until it is changed.
    origin: str = ""

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.unmeasured)

    @property
    def digits(self) -> str | None:
        """The number in the text, as it was typed."""
        found = _TYPED.fullmatch(self.text)
        return found["digits"] if found else None

    @property
    def number(self) -> float | None:
        """In the unit that was chosen. None for a text that is not clearly a number."""
        digits = self.digits
        return float(digits.replace(",", ".")) if digits and not self.is_ambiguous else None

    @property
    def is_ambiguous(self) -> bool:
        """Whether its comma or point could set off thousands."""
        if not (digits := self.digits) or self.exact is not None:
            return False
        return bool(AMBIGUOUS.fullmatch(digits)) or (
            self.has_known_unit and self.field.written_in(self.unit).could_be_thousands(digits)
        )

    @property
    def has_known_unit(self) -> bool:
        return self.unit in (self.field.unit, *self.field.units)

    @property
    def value(self) -> Value:
        """What `/predict` would be sent. What cannot be read is sent as a blank, to be refused."""
        if self.unmeasured:
            return "" if self.text else None
        if self.field.type != "number":
            return self.text
        if self.exact is not None:
            return self.exact
        if self.number is None or not self.has_known_unit:
            return ""
        converted = self.field.from_unit(self.number, self.unit)
        if self.field.whole and self.unit != self.field.unit:
            converted = round(converted, 0)
        bound = self.text.removesuffix(self.digits or "").strip()
        return bound + number_text(converted) if bound else converted

    def filled(self, value: Value) -> Self:
        if value is None:
            return replace(self, text="", unmeasured=self.may_be_unmeasured)
        bound, number = ("", value) if self.field.labels else split_bound(value)
        if number is None or isinstance(number, bool | str):
            return replace(self, text=self.field.in_words(value))
        text = bound + shown_number(self.field.in_unit(number, self.unit))
        return replace(self, text=text, exact=value)

    def submitted(self, posted: Mapping[str, str]) -> Self:
        given = posted.get(f"value.{self.name}", "")
        is_number = self.field.type == "number"
        unmeasured = f"unmeasured.{self.name}" in posted if is_number else given == UNMEASURED
        usual = next(iter(offered(self.field)), None)
        text, unit = given.strip(), posted.get(f"unit.{self.name}", usual)
        is_same = (text, unit) == (self.text, self.unit)
        kept = self if is_same else replace(self, exact=None, origin="")
        return replace(kept, text=text, unit=unit, unmeasured=unmeasured)


@dataclass(frozen=True)
class PatientForm:
    """The questions that one model asks, with the answers so far."""

    entries: tuple[FormInput, ...]
    subject: str = ""

    @classmethod
    def blank(cls, schema: RecordSchema, units: Units | None = None) -> Self:
        """The screening questions first, then the needed fields in the definition's order."""
        definition, population = schema.definition, schema.definition.population
        units = units or Units(definition, {})
        entries = [
            FormInput(name, definition.accepted[name], "screening")
            for name in (*population.requires, *population.exclusions)
            if name not in schema.needed
        ]
        for name in definition.fields:
            if name in schema.needed:
                entries += _asking_for(name, schema, units)
        return cls(tuple({entry.name: entry for entry in entries}.values()))

    def filled(
        self,
        values: Mapping[str, Value],
        subject: str | None = None,
        origins: Mapping[str, str] | None = None,
    ) -> Self:
        """With those of the values that it asks for."""
        entries = (
            replace(e.filled(values[e.name]), origin=(origins or {}).get(e.name, ""))
            if e.name in values
            else e
            for e in self.entries
        )
        return replace(self, entries=tuple(entries), subject=subject or "")

    def submitted(self, posted: Mapping[str, str]) -> Self:
        """With the answers that a browser sent."""
        entries = tuple(entry.submitted(posted) for entry in self.entries)
        return replace(self, entries=entries, subject=posted.get(SUBJECT, "").strip())

    @property
    def record(self) -> dict[str, Value]:
        """The request for `/predict`."""
        record = {
            # The API lets a screening question go unanswered, and the form does not.
            entry.name: entry.text if entry.kind == "screening" else entry.value
            for entry in self.entries
            if not self._may_be_left_out(entry)
        }
        return record | {SUBJECT: self.subject or None}

    @property
    def values(self) -> dict[str, Value]:
        """The answers that have been given, whether or not the model would take them."""
        return {entry.name: entry.value for entry in self.entries if not entry.is_blank}

    @property
    def screening(self) -> list[FormInput]:
        return [entry for entry in self.entries if entry.kind == "screening"]

    @property
    def unanswered(self) -> list[FormInput]:
        """The questions that still need an answer."""
        return [e for e in self.entries if e.is_blank and not self._may_be_left_out(e)]

    def named(self, names: Iterable[str]) -> list[FormInput]:
        wanted = set(names)
        return [entry for entry in self.entries if entry.name in wanted]

    def _may_be_left_out(self, entry: FormInput) -> bool:
        is_derived = entry.sources and all(source.text for source in self.named(entry.sources))
        return entry.is_blank and bool(entry.kind in ("optional", "source") or is_derived)


def _asking_for(name: str, schema: RecordSchema, units: Units) -> list[FormInput]:
    """A needed field's question, followed by those that it could be worked out from."""
    definition, field = schema.definition, schema.definition.fields[name]
    is_derivable = name in definition.derive and field.type == "number"
    sources = definition.sources_of(name) if is_derivable else ()
    is_optional = name in definition.optional
    entry = FormInput(
        name,
        field,
        "optional" if is_optional else "input",
        schema.may_be_null(name) and not is_optional,
        sources,
        unit=units.of(field),
    )
    if name in schema.site_values:
        entry = entry.filled(field.value_of(schema.site_values[name]))
        entry = replace(entry, hint=f"This site's setting is {label_in_words(entry.text, field)}.")
    elif name in definition.population.ranges and not is_optional:
        limits = limits_in(field, definition.bounds(name), entry.unit)
        entry = replace(entry, hint=f"This model takes {limits}.")
    elif only := definition.population.only.get(name):
        entry = replace(entry, hint=f"This model takes only {label_in_words(only, field)}.")
    hint = f"Only if you leave “{field.label}” blank, to work it out."
    return [entry] + [
        FormInput(source, other, "source", hint=hint, unit=units.of(other))
        for source in sources
        if source not in schema.needed
        for other in [definition.fields[source]]
    ]
