"""Scores the patients of one definition with a version that was made for another."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from pipelines.graphs.equations.table_fields import PAIN_FLAGS, with_evident_units
from schemas.arrays import Floats, Mask
from schemas.card import Card
from schemas.counterparts import Counterpart, counterparts
from schemas.definition import Definition
from schemas.records import RecordSchema
from schemas.text import wording
from schemas.text.findings import Finding
from scoring.inference.graph import Graph
from scoring.storage.files import StoredModel


@dataclass(frozen=True)
class Applied:
    """A version's answers for the rows of a table. They are NaN where it gives none."""

    log_odds: Floats
    card: Card = field(kw_only=True)
    # Why no row at all could be scored, as a clause.
    obstacle: str | None = None
    # How many rows have no answer, by reason.
    left_out: dict[str, int] = field(default_factory=dict)
    # What was derived or assumed, as sentences.
    notes: list[str] = field(default_factory=list)
    # The version's own fields as it saw them, with derived and site values filled in.
    columns: dict[str, Floats] = field(default_factory=dict)

    @property
    def probability(self) -> Floats:
        return np.asarray(expit(self.log_odds))


def apply_version(
    stored: StoredModel,
    definition: Definition,
    X: pd.DataFrame,
    site_values: Mapping[str, str] | None = None,
) -> Applied:
    """Scores `X`, whose columns are fields of `definition`, by the rules that `stored` serves by.

    Each field is read from its counterpart, with units and labels converted.
    `site_values` are those of the settings.
    """
    theirs, log_odds = stored.card.definition, np.full(len(X), np.nan)
    schema = RecordSchema(theirs, stored.card.features, site_values)
    definition, assumed = with_evident_units(theirs, definition, X)
    found = {name: c for name, c in counterparts(theirs, definition).items() if c.name in X}
    given = {
        name: values
        for name, counterpart in found.items()
        if (values := counterpart.convert(X[counterpart.name].to_numpy(np.float64))) is not None
    }
    assumed += [counterpart.note for counterpart in found.values() if counterpart.note]
    symptoms = given.keys() & {"main_symptom", "dyspnoea", *PAIN_FLAGS}
    if "main_symptom" in theirs.derive and symptoms == set(PAIN_FLAGS):
        given["dyspnoea"] = np.zeros(len(X))
        assumed.append("No column was read as dyspnoea, so no patient counts as having it.")
    if obstacles := list(_obstacles(schema, definition, found, given)):
        return Applied(log_odds, " and ".join(obstacles), card=stored.card)
    checked = schema.check_columns(given, len(X))
    broken = [(p.finding, who) for p, who in checked.problems.items() if p.finding]
    refused = [*_refused(schema, checked.columns), *broken]
    left_out, scored = Counter[str](), np.ones(len(X), dtype=bool)
    for finding, who in refused:
        if count := int((who & scored).sum()):
            left_out[wording.reason(theirs, finding)] += count
            scored &= ~who
    if not scored.any():
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        obstacle = f"it applies to none of these patients ({counts})"
        return Applied(log_odds, obstacle, dict(left_out), card=stored.card)
    inputs = np.column_stack([checked.columns[name][scored] for name in schema.features])
    log_odds[scored] = Graph(stored.graph).log_odds(inputs)
    filled = {finding.field: finding.kind for finding in checked.warnings}
    notes = [*_notes(schema, given, filled), *assumed]
    return Applied(log_odds, None, dict(left_out), notes, checked.columns, card=stored.card)


def _obstacles(
    schema: RecordSchema,
    table: Definition,
    found: Mapping[str, Counterpart],
    given: Mapping[str, Floats],
) -> Iterator[str]:
    theirs, absent = schema.definition, []
    for name in schema.needed:
        is_derived = name in theirs.derive and set(theirs.sources_of(name)) <= given.keys()
        if name in found and name not in given:
            yield found[name].mismatch
        elif not (name in given or name in schema.site_values or is_derived):
            absent.append(name)
    essential = [name for name in absent if not schema.may_be_null(name)]
    if lacking := absent if schema.check_unmeasured(absent) else essential:
        remedy = " (CORISK_REGION gives every patient one region)" if "region" in lacking else ""
        yield f"no column was read as {', '.join(lacking)}{remedy}"
        for name in lacking:
            if name in table.fields and name not in found and not table.fields[name].standard:
                yield f"its own {name} counts only with the label {theirs.fields[name].label!r}"


def _refused(schema: RecordSchema, columns: Mapping[str, Floats]) -> Iterator[tuple[Finding, Mask]]:
    """Each reason for which one field's value is refused, and the rows that it holds for."""
    theirs, population = schema.definition, schema.definition.population
    for name in (*schema.needed, *population.exclusions, *population.requires):
        yield Finding("population", name), theirs.is_outside(name, columns[name])
    for name in schema.needed:
        if not schema.may_be_null(name):
            yield Finding("not_null", name), np.isnan(columns[name])


def _notes(
    schema: RecordSchema, given: Mapping[str, Floats], filled: Mapping[str, str]
) -> Iterator[str]:
    # The table may have a column that its definition leaves out, as `init` does a constant one.
    theirs = schema.definition
    for name in schema.needed:
        if filled.get(name) == "site_value":
            yield f"Where the table gives no {name}, this site's setting was used."
        elif name in filled and (derivation := theirs.derivation_of(name)):
            sources = ", ".join(theirs.sources_of(name))
            yield f"{name} was derived from {sources} ({derivation.method})."
        elif name not in given:
            yield f"No column was read as {name}, so it counts as not measured."
    if unchecked := [name for name in theirs.population.exclusions if name not in given]:
        yield f"No column was read as {', '.join(unchecked)}, so no row was left out for that."
