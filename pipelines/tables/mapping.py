"""What the user says about columns: which field each one is, in which unit or codes."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from pipelines.tables.formats.grid import name_key
from pipelines.tables.header import HeaderIndex
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import FLAG_CODES, ClinicalField, normalise
from schemas.shared import standard_documents
from schemas.text.messages import Message, Option
from schemas.text.phrases import listed

Given = TypeVar("Given")


class MappedColumn(NamedTuple):
    """The column that holds a field."""

    place: int
    # One of the field's units, where the user named it.
    unit: str | None = None
    # The field's label for each of the column's own tokens.
    labels: Mapping[str, str] = {}


def by_field(
    definition: Definition, given: Mapping[str, Given]
) -> tuple[dict[str, Given], list[str]]:
    """`given` under the definition's own names, and the standard fields that it does not have."""
    names = definition.standard | definition.aliases
    for key in given:
        if key not in names:
            require_standard(key, names)
    found = {names[key]: value for key, value in given.items() if key in names}
    return found, [key for key in given if key not in names]


def require_standard(name: str, others: Iterable[str] = ()) -> None:
    """Refuses a name that is no standard field, with the nearest of those and `others`."""
    if name not in standard_documents():
        [nearest] = get_close_matches(name, [*standard_documents(), *others], n=1, cutoff=0)
        raise UserError(f"There is no field {name!r}. The nearest is {nearest!r}.")


def map_column(name: str, field: ClinicalField, text: str, index: HeaderIndex) -> MappedColumn:
    """Reads "COLUMN", "COLUMN:UNIT" or "COLUMN:CODE=LABEL,CODE=LABEL" for the field `name`."""
    column, detail = text, ""
    if ":" in text and not index.find_all([text]):
        column, _, detail = text.rpartition(":")
    place = index.require([column])
    if field.type == "number":
        return MappedColumn(place, _unit(name, field, detail) if detail else None)
    if not detail:
        return MappedColumn(place, labels=_labels_from_name(field, column))
    pairs = [item.rpartition("=") for item in detail.split(",")]
    if not all(sign and normalise(label) in field.positions for _, sign, label in pairs):
        raise UserError(
            f"Give each code of {column!r} one of the labels {listed(field.labels)}, as in ",
            example_of_codes(name, field, column),
            ".",
        )
    labels = {
        normalise(code): field.labels[int(field.positions[normalise(label)])]
        for code, _, label in pairs
    }
    return MappedColumn(place, labels=labels)


def remedy_for(name: str, field: ClinicalField, column: MappedColumn, index: HeaderIndex) -> str:
    """How else a column that fails could be mapped."""
    typed = index.header[column.place].strip()
    if field.labels:
        return Message(" Or say what its codes mean: ", example_of_codes(name, field, typed), ".")
    if others := [unit for unit in field.units if unit != (column.unit or field.unit)]:
        example = Option("map", {name: f"{typed}:{others[0]}"})
        return Message(" Or name its unit, as in ", example, ".")
    return ""


def example_of_codes(name: str, field: ClinicalField, column: str) -> Option:
    """The option that says which label each of a column's codes stands for."""
    codes = ",".join(f"CODE={label}" for label in field.labels[:2])
    return Option("map", {name: f"{column}:{codes}"})


def _unit(name: str, field: ClinicalField, typed: str) -> str:
    for unit in field.units:
        if _unit_key(unit) == _unit_key(typed):
            return unit
    if not field.units:
        raise UserError(f"The definition states no unit for {name!r}, so none can be converted.")
    raise UserError(f"{name!r} cannot be read in {typed!r}: choose from {listed(field.units)}.")


def _unit_key(unit: str) -> str:
    """Micro and squared are hard to type."""
    return name_key(unit).replace("\u03bc", "u").replace("²", "2").replace("^", "")


def _labels_from_name(field: ClinicalField, column: str) -> dict[str, str]:
    """A yes/no column named for one of two labels, such as `male`, explains its own codes."""
    named = [label for label in field.labels if name_key(column).removeprefix("is") == label]
    if field.type != "category" or len(field.labels) != 2 or not named:
        return {}
    [other] = set(field.labels) - set(named)
    return {
        normalise(code): named[0] if answer == "yes" else other
        for answer, codes in FLAG_CODES.items()
        for code in (answer, *codes)
    }
