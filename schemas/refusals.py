"""Turns Pydantic's faults in a record into findings."""

from difflib import get_close_matches

from pydantic_core import ErrorDetails

from schemas.definition import SUBJECT, Definition
from schemas.fields import normalise
from schemas.text.findings import Finding

MAX_SUBJECT_LENGTH = 200
MAX_QUOTED_NAME = 80


def of_record(definition: Definition, fault: ErrorDetails) -> Finding:
    if not fault["loc"]:
        return Finding("type")
    key, names = str(fault["loc"][0]), definition.aliases
    if key == SUBJECT:
        return Finding("subject", SUBJECT, (MAX_SUBJECT_LENGTH,))
    if key not in names:
        by_token = {normalise(alias): name for alias, name in names.items()}
        [nearest] = get_close_matches(normalise(key[:MAX_QUOTED_NAME]), by_token, n=1, cutoff=0)
        return Finding("unknown", key[:MAX_QUOTED_NAME], names=(by_token[nearest],))
    if fault["type"] == "extra_forbidden":
        return Finding("repeated", names[key], names=(key,))
    return of_value(definition, names[key], fault)


def of_value(definition: Definition, name: str, fault: ErrorDetails) -> Finding:
    kind, value = fault["type"], fault["input"]
    if kind == "missing":
        return Finding("required", name)
    if value is None:
        return Finding("not_null", name)
    if kind == "excluded":
        return Finding("population", name, names=_alternatives(definition, name))
    if kind in ("greater_than_equal", "less_than_equal"):
        return out_of_range(definition, name, value)
    return Finding("category" if kind == "category" else "type", name)


def out_of_range(definition: Definition, name: str, value: float) -> Finding:
    """For a value that is impossible, or possible but outside the population."""
    field = definition.fields[name]
    if field.labels:
        return Finding("population", name)
    low, high = field.range or (-float("inf"), float("inf"))
    if low <= value <= high and name in definition.population.ranges:
        others = _alternatives(definition, name, value)
        return Finding("population", name, definition.bounds(name), others)
    fitting = (unit for unit in field.other_units if low <= field.from_unit(value, unit) <= high)
    # No one sends an age in days by mistake for years.
    units = tuple(fitting)[:1] if field.range and not field.role else ()
    return Finding("range", name, field.range or (), units)


def _alternatives(definition: Definition, name: str, value: float = 0.0) -> tuple[str, ...]:
    return tuple(
        other.model
        for other in definition.population.alternatives
        if other.field == name and (not other.range or other.range[0] <= value <= other.range[1])
    )
