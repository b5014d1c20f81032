"""Equations and registered versions to compare with, scored on the same patients."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from pipelines.cohort import Cohort
from pipelines.evidence.comparisons import IN_DOUBT
from pipelines.graphs.equations import Applied, apply_version, load_equation
from pipelines.tables import WholeTable
from pipelines.tables.formats.grid import name_key
from pipelines.tables.mapping import by_field
from pipelines.tables.patients import read_patients
from schemas.base import first_fault
from schemas.counterparts import counterparts
from schemas.definition import Definition
from schemas.equation import equation_names
from schemas.errors import UserError
from schemas.records import RecordSchema
from schemas.text.messages import Option, for_shell
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry


def fetch_comparator(registry: Registry, named: str) -> StoredModel:
    """An equation, or NAME or NAME:VERSION of a registered version."""
    if named in equation_names():
        return load_equation(named)
    name, colon, number = named.partition(":")
    if name not in registry.entries() or (colon and not number.isdecimal()):
        raise UserError(
            Option("scores"),
            f" takes a registered model as NAME or NAME:VERSION, an equation "
            f"({', '.join(equation_names())}), or a column with its scale: COLUMN:probability, "
            f"COLUMN:percent or COLUMN:points. {named!r} is none of these.",
        )
    version = int(number) if number else registry.in_service(name)
    return registry.fetch(name, version).require_model()


def score_comparator(
    stored: StoredModel,
    cohort: Cohort,
    features: Sequence[str],
    table: WholeTable,
    site_values: Mapping[str, str],
) -> Applied:
    """A version's answers for the cohort on which a model of these `features` is validated.

    Those of its inputs and exclusions that the model's definition lacks come from the table.
    """
    theirs, log_odds = stored.card.definition, np.full(len(cohort), np.nan)
    applied = apply_version(stored, cohort.definition, cohort.X, site_values)
    wanted = {*stored.card.features, *_exclusions_in(table, theirs)}
    if wanted <= counterparts(theirs, cohort.definition).keys() and not applied.obstacle:
        return applied
    try:
        definition = _with_fields_of(theirs, cohort.definition)
        checked = read_patients(RecordSchema(definition, features, site_values), table)
    except (UserError, ValidationError) as error:
        fault = first_fault(error) if isinstance(error, ValidationError) else for_shell(error)
        return Applied(
            log_odds, f"its inputs could not be read. {fault.rstrip('.')}", card=stored.card
        )
    read = checked.patients
    _, here, there = np.intersect1d(cohort.position, read.position, return_indices=True)
    given = read.X.iloc[there][[field for field in read.X if field in checked.fields]]
    applied = apply_version(stored, definition, given, site_values)
    left_out = dict(applied.left_out)
    log_odds[here] = applied.log_odds
    unsure = here[read.in_doubt_for(theirs)[there] & ~np.isnan(applied.log_odds)]
    log_odds[unsure], left_out[IN_DOUBT] = np.nan, len(unsure)
    if refused := len(cohort) - len(here):
        left_out["a value that it refuses"] = refused
    columns = {name: np.full(len(cohort), np.nan) for name in applied.columns}
    for name, values in applied.columns.items():
        columns[name][here] = values
    return replace(applied, log_odds=log_odds, left_out=left_out, columns=columns)


def without_comparators_fields(
    table: WholeTable, definition: Definition, comparators: Iterable[StoredModel]
) -> WholeTable:
    """Without what is mapped or set for them alone, which would be called unused."""
    source = table.source
    _, unused = by_field(definition, dict.fromkeys([*source.mapping, *source.constants]))
    theirs = {name for each in comparators for name in each.card.definition.accepted}
    dropped = theirs.intersection(unused)
    mapping = {name: given for name, given in source.mapping.items() if name not in dropped}
    constants = {name: given for name, given in source.constants.items() if name not in dropped}
    return replace(table, source=replace(source, mapping=mapping, constants=constants))


def _exclusions_in(table: WholeTable, theirs: Definition) -> list[str]:
    """Those of their exclusions that the table has a column for, or that are mapped or set."""
    given = set(map(name_key, [*table.header, *table.source.mapping, *table.source.constants]))
    return [
        name
        for name, field in theirs.population.exclusions.items()
        if given.intersection(map(name_key, (name, *field.columns)))
    ]


def _with_fields_of(theirs: Definition, ours: Definition) -> Definition:
    """Our fields keep their columns, units and codes, and those that only they have are added."""
    found, document = counterparts(theirs, ours), ours.model_dump()
    added = {
        name: field.model_dump()
        for name, field in theirs.accepted.items()
        if name not in found and name not in ours.accepted
    }
    # A flag that excludes patients from our model, such as diabetes, may be an input of theirs.
    flags, document["population"]["exclusions"] = document["population"]["exclusions"], {}
    return Definition.model_validate(document | {"fields": document["fields"] | flags | added})
