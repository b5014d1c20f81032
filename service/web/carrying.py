"""Takes a patient's values from one model's form to another's."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from schemas.counterparts import counterparts
from schemas.definition import Definition
from schemas.fields import ClinicalField, Value, normalise
from service.models import LoadedModel
from service.store.audit import AuditRecord
from service.web.form import PatientForm
from service.web.units import number_text, split_bound

# An answer to one standard field that settles another, which then has the same answer.
_IMPLIED = (("current_smoker", True, "ever_smoker"), ("ever_smoker", False, "current_smoker"))


class Entered(NamedTuple):
    """A patient's values, as they were entered for one model."""

    definition: Definition
    values: Mapping[str, Value]
    subject: str | None = None
    # Absent for a form that gave no result.
    audited: AuditRecord | None = None


class Offer(NamedTuple):
    """Another model for the same patient, and how many answers it still needs."""

    model: LoadedModel
    still_needed: int


def carry(values: Mapping[str, Value], source: Definition, target: Definition) -> dict[str, Value]:
    """Those of the values that mean the same to `target`, under its names and in its units."""
    carried: dict[str, Value] = {}
    for asked, answer, settled in _IMPLIED:
        own, other = source.standard.get(asked), target.standard.get(settled)
        if own and other and _seen(values.get(own), source.accepted[own]) == answer:
            carried[other] = answer
    for name, counterpart in counterparts(target, source).items():
        # A form has no place to say what was assumed, so the user is asked instead.
        if counterpart.name in values and not counterpart.note:
            given = values[counterpart.name]
            bound, given = ("", given) if counterpart.source.labels else split_bound(given)
            seen = counterpart.convert(np.array([_seen(given, counterpart.source)]))
            moved = None if seen is None else counterpart.target.value_of(float(seen[0]))
            if bound and isinstance(moved, float):
                carried[name] = bound + number_text(moved)
            elif moved is not None or given is None:
                carried[name] = moved
    return carried


def carry_all(sources: Sequence[Entered], target: Definition) -> dict[str, Value]:
    """What all the sources give `target`. They come newest first, and the newest value stands."""
    carried: dict[str, Value] = {}
    for source in reversed(sources):
        carried |= carry(source.values, source.definition, target)
    return carried


def of_one_patient(sources: Sequence[Entered]) -> list[Entered]:
    """The newest source, and the earlier ones that were for other models and agree with the later.

    A filled form can be typed over for the next patient, who must not inherit what it did not ask.
    """
    kept: list[Entered] = []
    for earlier in sources:
        if all(_agree(earlier, later) for later in kept):
            kept.append(earlier)
    return kept


def offers(sources: Sequence[Entered], models: Mapping[str, LoadedModel]) -> list[Offer]:
    """The other models that the values do not rule out: first those for the same question."""
    source, found = sources[0].definition, []
    for model in models.values():
        definition = model.card.definition
        carried = carry_all(sources, definition)
        if model.name != source.name and carried and not _is_outside(carried, definition):
            form = PatientForm.blank(model.schema).filled(carried)
            found.append(Offer(model, len(form.unanswered)))

    def place(offer: Offer) -> tuple[bool, str, int]:
        question = offer.model.card.definition.question
        return question != source.question, question or "", offer.still_needed

    return sorted(found, key=place)


def _agree(earlier: Entered, later: Entered) -> bool:
    def is_same(name: str, before: Value) -> bool:
        after = later.values.get(name)
        if isinstance(before, float) and isinstance(after, float):
            # A form shows a converted number to four digits.
            return math.isclose(before, after, rel_tol=1e-3)
        if before is None or after is None:
            return True
        in_words = later.definition.accepted[name].in_words
        return in_words(before) == in_words(after)

    shared = carry(earlier.values, earlier.definition, later.definition)
    return (
        earlier.definition.name != later.definition.name
        and earlier.subject in (None, later.subject)
        and all(is_same(name, value) for name, value in shared.items())
    )


def _seen(value: Value, field: ClinicalField) -> float:
    """As a model sees it. NaN for a value that is not measured or cannot be read."""
    seen = field.positions.get(normalise(value)) if field.labels and value is not None else value
    return seen if isinstance(seen, float) else math.nan


def _is_outside(values: Mapping[str, Value], definition: Definition) -> bool:
    population = definition.population
    names = (*population.ranges, *population.exclusions, *population.requires, *population.only)
    return any(
        definition.is_outside(name, _seen(values.get(name), definition.accepted[name]))
        for name in names
    )
