"""Words for each broken input rule: the field, the rule and the remedy, never the value."""

from collections.abc import Sequence
from difflib import get_close_matches

from pydantic_core import ErrorDetails

from schemas.definition import SUBJECT, Definition
from schemas.errors import Problem
from schemas.fields import ClinicalField, normalise

MAX_SUBJECT_LENGTH = 200
MAX_QUOTED_NAME = 80
MAX_LISTED_CHOICES = 20


def explain(definition: Definition, fault: ErrorDetails) -> Problem:
    """The problem behind one of Pydantic's faults in a whole record."""
    if not fault["loc"]:
        return Problem("", "type", "A record is one JSON object of field names and values.")
    key = str(fault["loc"][0])
    if key == SUBJECT:
        remedy = f"Send one line of text of at most {MAX_SUBJECT_LENGTH} characters."
        return Problem(SUBJECT, "type", remedy)

    names = {
        alias: name
        for name, field in definition.accepted.items()
        for alias in (name, *field.columns)
    }
    if key not in names:
        return _unknown(key[:MAX_QUOTED_NAME], names)
    if fault["type"] == "extra_forbidden":
        return Problem(names[key], "repeated", f"Sent under two names. Leave out {key!r}.")
    return explain_value(definition, names[key], fault)


def explain_value(definition: Definition, name: str, fault: ErrorDetails) -> Problem:
    field = definition.accepted[name]
    kind, value = fault["type"], fault["input"]
    if kind == "missing":
        essential = field.role or name in definition.population.ranges
        fallback = "" if essential else ", or null if it was not measured"
        return Problem(name, "required", f"This model needs it. Send {_expected(field)}{fallback}.")
    if value is None:
        return Problem(name, "not_null", f"It cannot be left unmeasured. Send {_expected(field)}.")
    if kind == "excluded":
        return _outside_population(definition, name)
    if kind == "category":
        return Problem(name, "category", f"Not a known code. Send {_expected(field)}.")
    if kind in ("greater_than_equal", "less_than_equal"):
        return _out_of_range(definition, name, value)
    return Problem(name, "type", f"Send {_expected(field)}.")


def too_many_unmeasured(names: Sequence[str], allowed: int) -> Problem:
    return Problem(
        "",
        "too_many_missing",
        f"At most a third of the needed fields ({allowed}) may be unmeasured. "
        f"Measure more of: {', '.join(names)}.",
    )


def choices(field: ClinicalField) -> str:
    listed = [
        f"{label!r} ({codes[0]})" if codes else repr(label)
        for label, codes in field.categories.items()
    ]
    more = " and others" if len(listed) > MAX_LISTED_CHOICES else ""
    return ", ".join(listed[:MAX_LISTED_CHOICES]) + more


def _expected(field: ClinicalField) -> str:
    if field.type == "flag":
        return "true or false"
    if field.type == "category":
        return f"one of {choices(field)}"
    number = "a whole number" if field.whole else "a number"
    if field.range:
        return f"{number} from {field.range[0]:.10g} to {field.quantity(field.range[1])}"
    return f"{number} in {field.unit}" if field.unit else number


def _unknown(key: str, names: dict[str, str]) -> Problem:
    by_token = {normalise(alias): name for alias, name in names.items()}
    nearest = get_close_matches(normalise(key), by_token, n=1, cutoff=0)[0]
    return Problem(key, "unknown", f"No such field. The nearest is {by_token[nearest]!r}.")


def _out_of_range(definition: Definition, name: str, value: float) -> Problem:
    field = definition.accepted[name]
    possible = not field.range or field.range[0] <= value <= field.range[1]
    if possible and name in definition.population.ranges:
        return _outside_population(definition, name)
    message = f"Not a possible value. Send {_expected(field)}."
    for unit, factor in field.other_units.items():
        if field.range and field.range[0] <= value * factor <= field.range[1]:
            message += f" It would fit as {unit}: if so, multiply by {factor:.6g}."
            break
    return Problem(name, "range", message)


def _outside_population(definition: Definition, name: str) -> Problem:
    return Problem(
        name,
        "population",
        f"The patient is outside this model's population ({definition.population.label}). "
        "Use another way to assess them.",
    )
