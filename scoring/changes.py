"""What would break for callers if one version of a model replaced another."""

from schemas.card import Card
from schemas.fields import ClinicalField, index_spellings


def changes_of_meaning(old: Card, new: Card) -> list[str]:
    """Changes after which a record that was sent before would be misread or refused."""
    changes = []
    before, after = old.definition.outcome, new.definition.outcome
    if any(
        getattr(before, part) != getattr(after, part) for part in ("label", "horizon_years")
    ) or set(before.positive) != set(after.positive):
        changes.append("the outcome changes")
    for name, field in old.definition.accepted.items():
        successor = new.definition.accepted.get(name)
        if successor is None:
            changes.append(f"{name} is no longer accepted")
        elif (field.type, field.unit) != (successor.type, successor.unit):
            changes.append(f"the unit of {name} changes")
        elif not _meanings(field).items() <= _meanings(successor).items():
            changes.append(f"the codes of {name} change")
    return changes


def newly_needed(old: Card, new: Card) -> list[str]:
    known = old.definition.needed(old.features)
    return [name for name in new.definition.needed(new.features) if name not in known]


def _meanings(field: ClinicalField) -> dict[str, str]:
    return index_spellings(field.codes)
