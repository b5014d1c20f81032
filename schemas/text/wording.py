"""Findings in the words of the API, files and Python: the rule and the remedy, never the value."""

from schemas.definition import Definition
from schemas.errors import Problem
from schemas.fields import ClinicalField
from schemas.text.findings import Finding

MAX_LISTED_CHOICES = 20
# The API's `rule`, where it is not the finding's own kind.
_RULES = {"subject": "type", "at_most": "contradiction"}


def problem(definition: Definition, finding: Finding) -> Problem:
    rule = _RULES.get(finding.kind, finding.kind)
    return Problem(finding.field, rule, _refusal(definition, finding), finding)


def reason(definition: Definition, finding: Finding) -> str:
    """A refusal in a few words, under which the rows of a table are counted."""
    kind, name, _, names = finding
    match kind:
        case "population" if only := _fitted_at(definition, name):
            return f"{name} other than {only}"
        case "population" if only := definition.population.only_label(name):
            return f"excluded by {name}" if only == "no" else f"without {name}"
        case "population" | "range":
            low, high = definition.bounds(name)
            return f"{name} outside {low:g} to {definition.fields[name].quantity(high)}"
        case "contradiction":
            return f"{' and '.join(names)} contradict each other"
        case "at_most":
            return f"{name} more than {names[0]}"
        case "too_many_missing":
            return "more than a third of the needed fields unmeasured"
    return f"no usable {name}"


def warning(definition: Definition, finding: Finding) -> str:
    """One entry of a reply's `warnings`."""
    kind, name, numbers, names = finding
    match kind:
        case "clipped":
            edge = definition.fields[name].quantity(numbers[0])
            return f"{name} is beyond the training range and was held to {edge}."
        case "bound":
            return f"{name} was given as a bound, and was read at that bound."
        case "derived":
            return f"{name} was derived from {', '.join(names)}."
        case "site_value":
            return f"{name} was not sent, so this site's setting was used."
        case "not_given" if numbers:
            return (
                f"{name} was not measured, which is not a normal result. The model's own term for "
                "that was used, and it reflects who was tested at the training site."
            )
        case "not_given":
            return f"{name} was not measured, and the model's own term for that was used."
    raise ValueError(f"{kind} is no warning")


def choices(field: ClinicalField) -> str:
    """A category's labels, each with its first code."""
    listed = [
        f"{label!r} ({codes[0]})" if codes else repr(label)
        for label, codes in field.categories.items()
    ]
    more = " and others" if len(listed) > MAX_LISTED_CHOICES else ""
    return ", ".join(listed[:MAX_LISTED_CHOICES]) + more


def _refusal(definition: Definition, finding: Finding) -> str:
    kind, name, numbers, names = finding
    match kind:
        case "type" if not name:
            return "A record is one JSON object of field names and values."
        case "subject":
            return f"Send one line of text of at most {numbers[0]:g} characters."
        case "unknown":
            return f"No such field. The nearest is {names[0]!r}."
        case "repeated":
            return f"Sent under two names. Leave out {names[0]!r}."
        case "too_many_missing":
            return (
                f"At most a third of the needed fields ({numbers[0]:g}) may be unmeasured. "
                f"Measure more of: {', '.join(names)}."
            )
        case "contradiction":
            return f"The values of {' and '.join(names)} contradict each other. Correct one."
        case "at_most":
            return f"It cannot be more than {names[0]}. Correct one of the two."
        case "population" if only := _fitted_at(definition, name):
            return (
                f"This model was fitted only where {name} is {only}, and answers for no other "
                "value. Use another model to assess this patient."
            )
        case "population":
            instead = " or ".join(names) or "another way"
            return (
                f"The patient is outside this model's population ({definition.population.label}). "
                f"Use {instead} to assess them."
            )
    return _value_refusal(definition, finding)


def _fitted_at(definition: Definition, name: str) -> str | None:
    """The one value of a field that a model answers for, if it has one."""
    low, high = definition.population.ranges.get(name, (0, 1))
    if low == high:
        return definition.fields[name].quantity(low)
    return definition.population.only.get(name)


def _value_refusal(definition: Definition, finding: Finding) -> str:
    kind, name, _, names = finding
    field = definition.accepted[name]
    send = f"Send {_expected(field)}"
    if name in definition.derive and kind in ("required", "not_null"):
        send += f", or {', '.join(definition.sources_of(name))} to derive it from"
    match kind:
        case "required":
            fallback = "" if definition.is_essential(name) else ", or null if it was not measured"
            return f"This model needs it. {send}{fallback}."
        case "not_null":
            return f"It cannot be left unmeasured. {send}."
        case "category":
            return f"Not a known code. {send}."
        case "range":
            return f"Not a possible value. {send}.{''.join(_conversion(field, u) for u in names)}"
    return f"{send}."


def _expected(field: ClinicalField) -> str:
    if field.type == "flag":
        return "true or false"
    if field.type == "category":
        return f"one of {choices(field)}"
    number = "a whole number" if field.whole else "a number"
    if field.range:
        return f"{number} from {field.range[0]:.10g} to {field.quantity(field.range[1])}"
    return f"{number} in {field.unit}" if field.unit else number


def _conversion(field: ClinicalField, unit: str) -> str:
    offset = field.unit_offsets.get(unit)
    then = f" and add {offset:.6g}" if offset else ""
    return f" It would fit as {unit}: if so, multiply by {field.other_units[unit]:.6g}{then}."
