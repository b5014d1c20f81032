"""What would break for callers if one version of a model replaced another."""

from collections.abc import Iterable

from schemas.card import Card
from schemas.fields import index_tokens, normalise

UNFIT = "its verdict is do-not-use"


def breaks(old: Card, new: Card, *, rollback: bool = False) -> list[str]:
    """Why callers of the old version would be refused or misread by the new.

    A rollback must not wait, so it takes callers to send what they used to.
    """
    return changes_of_meaning(old, new) + ([] if rollback else new_demands(old, new))


def changes_of_meaning(old: Card, new: Card) -> list[str]:
    """Changes after which a record that was sent before would be misread or refused."""
    changes = [] if has_same_outcome(old, new) else ["the outcome changes"]
    return changes + changes_of_fields(old, new)


def has_same_outcome(old: Card, new: Card) -> bool:
    return old.definition.outcome.label == new.definition.outcome.label and _is_read_alike(old, new)


def is_reworded(old: Card, new: Card) -> bool:
    """Whether the outcomes differ in their labels only."""
    return old.definition.outcome.label != new.definition.outcome.label and _is_read_alike(old, new)


def new_demands(old: Card, new: Card) -> list[str]:
    """Changes that misread nothing, but refuse records that used to be answered."""
    before, after = old.definition, new.definition
    known = before.needed(old.features)
    needed = [name for name in after.needed(new.features) if name not in known]
    narrowed = [
        name
        for name in before.fields
        if name in after.fields and not _covers(after.bounds(name), before.bounds(name))
    ]
    essential = [
        name
        for name in after.needed(new.features)
        if name in known and after.is_essential(name) and not before.is_essential(name)
    ]
    limited = [
        name
        for name in before.accepted
        if after.population.only_label(name) not in (None, before.population.only_label(name))
    ]
    demands = {
        "it also needs": [name for name in needed if name not in after.optional],
        "it narrows the range of": narrowed,
        "it answers for only one value of": limited,
        "it no longer takes null for": essential,
    }
    return [f"{demand} {', '.join(names)}" for demand, names in demands.items() if names]


def _is_read_alike(old: Card, new: Card) -> bool:
    before, after = old.definition.outcome, new.definition.outcome
    if before.horizon_years != after.horizon_years:
        return False
    # An equation names no column, so only its label says what its outcome is.
    return not before.columns or (
        _tokens(before.positive) == _tokens(after.positive)
        and _tokens(before.columns) <= _tokens(after.columns)
    )


def changes_of_fields(old: Card, new: Card) -> list[str]:
    """The changes of meaning that lie in the fields, whatever becomes of the outcome."""
    before, after, changes = old.definition, new.definition, []
    for name, field in before.accepted.items():
        successor = after.accepted.get(name)
        if successor is None:
            changes.append(f"{name} is no longer accepted")
        elif lost := set(field.columns) - {name, *successor.columns}:
            changes.append(f"{name} is no longer accepted as {', '.join(sorted(lost))}")
        elif (field.type, field.unit) != (successor.type, successor.unit):
            changes.append(f"the unit of {name} changes")
        elif not (
            index_tokens(field.codes).items() <= index_tokens(successor.codes).items()
            and _tokens(before.missing + field.missing)
            <= _tokens(after.missing + successor.missing)
        ):
            changes.append(f"the codes of {name} change")
    return changes


def _tokens(codes: Iterable[object]) -> set[str]:
    return set(map(normalise, codes))


def _covers(outer: tuple[float, float], inner: tuple[float, float]) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
