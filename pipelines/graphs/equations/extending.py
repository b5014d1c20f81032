"""Prepares a dataset for training that starts from an equation or a registered version."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from pipelines.graphs.equations.applying import apply_version
from pipelines.graphs.equations.table_fields import with_evident_units
from schemas.arrays import Floats
from schemas.base import first_fault
from schemas.card import Card
from schemas.counterparts import Counterpart, counterparts
from schemas.definition import Definition, Population
from schemas.errors import UserError
from schemas.standard import translate
from schemas.text.phrases import in_years
from scoring.storage.files import StoredModel


class ExtendedDataset(NamedTuple):
    """A dataset, made to hold all that the starting version needs."""

    definition: Definition
    X: pd.DataFrame
    # The starting version's, and NaN for the rows that are to be left out.
    log_odds: Floats
    # How many rows those are, by reason.
    left_out: dict[str, int]
    notes: list[str]


def extend(
    start: StoredModel,
    definition: Definition,
    X: pd.DataFrame,
    site_values: Mapping[str, str] | None = None,
) -> ExtendedDataset:
    """The definition with the start's population and inputs, and `X` with their columns.

    A flag that excludes patients from the start, but is a field of this dataset, excludes no one:
    the dataset says that such patients are among its own, so the flag gets a local term.
    """
    theirs = start.card.definition
    definition, notes = with_evident_units(theirs, definition, X)
    found = counterparts(theirs, definition)
    exclusions = theirs.population.exclusions
    allowed = {n: c.name for n, c in found.items() if n in exclusions and c.name in X}
    applied = apply_version(_without_exclusions(start, allowed), definition, X, site_values)
    needed = theirs.needed(start.card.features)
    refusal = f"{definition.name} cannot start from {theirs.name}"
    gaps = filter(None, (_gap(found[name]) for name in needed if name in found))
    if obstacle := applied.obstacle or " and ".join(gaps):
        raise UserError(
            f"{refusal}, since {obstacle}. A column counts only if it is among the definition's "
            "fields."
        )
    if clashing := [name for name in needed if name not in found and name in definition.fields]:
        raise UserError(
            f"{refusal}, since {clashing[0]} means something else in each. Rename the field, or "
            "give it the same label."
        )
    try:
        extended = _extended(definition, start.card, found, list(allowed.values()))
    except ValidationError as error:
        raise UserError(f"{refusal} ({first_fault(error)}).") from None
    X = X.copy()
    for name, counterpart in counterparts(theirs, extended).items():
        if counterpart.name not in definition.accepted and name in theirs.fields:
            X[counterpart.name] = applied.columns[name]
        elif counterpart.name in X and name in theirs.fields:
            # What was derived, or taken from the site's settings, fills the table's gaps too.
            filled = translate(applied.columns[name], counterpart.target, counterpart.source)
            if filled is not None:
                X[counterpart.name] = X[counterpart.name].where(X[counterpart.name].notna(), filled)
    notes += [
        f"{theirs.title} is not meant for patients with {name}. They are kept, since it is a field "
        "of this dataset, and it is always a local term."
        for name in allowed.values()
    ]
    notes += _on_horizons(theirs, definition)
    return ExtendedDataset(extended, X, applied.log_odds, applied.left_out, applied.notes + notes)


def _on_horizons(theirs: Definition, ours: Definition) -> list[str]:
    if theirs.outcome.horizon_years == ours.outcome.horizon_years:
        return []
    given, wanted = (
        f"a horizon of {in_years(years)}" if years else "no stated horizon"
        for years in (theirs.outcome.horizon_years, ours.outcome.horizon_years)
    )
    return [
        f"{theirs.title} has {given}, and this model has {wanted}. So it is compared only once "
        "recalibrated, and not as it stands."
    ]


def _without_exclusions(start: StoredModel, names: Mapping[str, str]) -> StoredModel:
    document = start.card.definition.model_dump()
    for name in names:
        del document["population"]["exclusions"][name]
        document["population"]["only"].pop(name, None)
    document["optional"] = [name for name in document["optional"] if name not in names]
    definition = Definition.model_validate(document)
    return replace(start, card=start.card.model_copy(update={"definition": definition}))


def _gap(counterpart: Counterpart) -> str:
    """A label that the start has no answer for, which the extended model would have to accept."""
    places = counterpart.convert(np.arange(len(counterpart.source.labels), dtype=np.float64))
    return counterpart.mismatch if places is None or np.isnan(places).any() else ""


def _extended(
    ours: Definition, start: Card, found: Mapping[str, Counterpart], allowed: list[str]
) -> Definition:
    theirs = start.definition
    needed = [*theirs.needed(start.features), *theirs.population.requires]
    own = {name: name for name in theirs.accepted} | {n: c.name for n, c in found.items()}
    added = {n: theirs.fields[n].model_dump() | {"columns": ()} for n in needed if n not in found}
    essential = [own[n] for n in theirs.needed(start.features) if theirs.is_essential(n)]
    document = ours.model_dump()
    fields = document["fields"] | added
    document |= {
        "fields": fields,
        "always": _joined(ours.always, allowed),
        "never": _joined([name for name in ours.never if name not in allowed], added),
        "essential": _joined(ours.essential, essential),
        "optional": _joined(
            [name for name in ours.optional if name not in essential],
            [name for name in theirs.optional if name in added],
        ),
        "at_most": {
            own[lesser]: own[greater]
            for lesser, greater in theirs.at_most.items()
            if {lesser, greater} <= set(needed)
            and fields[own[lesser]]["unit"] == fields[own[greater]]["unit"]
        }
        | ours.at_most,
        "population": _population(ours, start, found, own, allowed),
    }
    extended = Definition.model_validate(document)
    derived = [own[n] for n in theirs.derive if n in needed and extended.derivation_of(own[n])]
    return Definition.model_validate(document | {"derive": _joined(ours.derive, derived)})


def _population(
    ours: Definition,
    start: Card,
    found: Mapping[str, Counterpart],
    own: Mapping[str, str],
    allowed: list[str],
) -> dict[str, Any]:
    """Those who are in both populations."""
    theirs, local = start.definition, ours.population
    ranges = local.ranges | {
        own[name]: limits
        for name in theirs.needed(start.features)
        if name not in theirs.levels and theirs.is_essential(name)
        if (limits := _range(ours, theirs, name, found.get(name)))
    }
    labels = [theirs.population.label + "".join(f", though {n} is allowed" for n in allowed)]
    labels += [local.label] if local.label not in (Population().label, labels[0]) else []
    exclusions = {n: f for n, f in theirs.population.exclusions.items() if n not in found}
    return {
        "label": "; ".join(labels),
        "ranges": ranges,
        "exclusions": exclusions | local.exclusions,
        "requires": _joined(local.requires, [own[name] for name in theirs.population.requires]),
        "only": local.only
        | {name: label for name, label in theirs.population.only.items() if name in exclusions}
        | {
            own[name]: _own_label(found[name], label) if name in found else label
            for name, label in theirs.population.only.items()
            if name in theirs.fields
        },
        "alternatives": [
            *local.alternatives,
            *(
                other.model_copy(update={"field": own[other.field]})
                for other in theirs.population.alternatives
                if other.field in own and own[other.field] not in allowed
            ),
        ],
    }


def _own_label(counterpart: Counterpart, label: str) -> str:
    """The dataset's word for one of the start's labels."""
    labels = counterpart.source.labels
    places = np.asarray(counterpart.convert(np.arange(len(labels), dtype=np.float64)))
    return labels[int(places.tolist().index(counterpart.target.labels.index(label)))]


def _range(
    ours: Definition, theirs: Definition, name: str, counterpart: Counterpart | None
) -> tuple[float, float] | None:
    """The values of one of the start's numbers that both take, if the start narrows them."""
    if counterpart is None:
        return theirs.population.ranges.get(name)
    own, source, target, _ = counterpart
    low, high = np.asarray(translate(np.array(theirs.bounds(name)), target, source)).tolist()
    lowest, highest = ours.bounds(own)
    # Two standard fields have one possible range, though it is rounded in another unit.
    is_narrower = not (source.standard and target.standard) and (lowest < low or high < highest)
    if is_narrower or name in theirs.population.ranges:
        return max(low, lowest), min(high, highest)
    return None


def _joined(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
