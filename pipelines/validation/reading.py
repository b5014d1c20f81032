"""Reads the table that a version is validated on, and refuses one that would flatter it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd

from pipelines.cohort import Cohort
from pipelines.graphs.equations import Applied
from pipelines.tables import TableSource, WholeTable
from pipelines.tables.overlap.duplicates import split_chance_duplicates
from pipelines.tables.patients import CheckedRows, read_patients
from pipelines.tables.subgroups import NOT_RECORDED
from pipelines.validation.comparators import score_comparator, without_comparators_fields
from pipelines.validation.definition import definition_for
from pipelines.validation.options import ValidationOptions
from pipelines.validation.seen import check_unseen, has_comparable_keys
from schemas.arrays import Mask
from schemas.card import Card
from schemas.errors import UserError
from schemas.evidence import Refused, Validated
from schemas.figures import COMMONEST_REASONS
from schemas.records import RecordSchema
from schemas.text import wording
from schemas.text.messages import Option
from schemas.text.phrases import counted
from scoring.storage.files import StoredModel
from scoring.storage.settings import Settings

FEWEST_ROWS = 10


def read_table(
    settings: Settings,
    card: Card,
    version: int | None,
    source: TableSource,
    options: ValidationOptions,
    rivals: Mapping[str, StoredModel],
) -> tuple[Cohort, Validated, dict[str, Applied]]:
    """Reads the table for a version, and scores it with the `rivals` that it is compared with.

    The cohort is the rows that the service would answer, whose outcome is known and that no
    version has seen.
    """
    whole = WholeTable.read_for(card.definition, source, *filter(None, [options.target]))
    definition = definition_for(whole, card.definition, options)
    schema = RecordSchema(definition, card.features, settings.site_values)
    table = read_patients(
        schema, without_comparators_fields(whole, definition, rivals.values()), card
    )
    if options.site and np.all(table.patients.site == NOT_RECORDED) and len(table.patients):
        raise UserError(
            f"No row names its site in {options.site!r}: fill that column, or leave out ",
            Option("site"),
            ".",
        )
    cohort = split_chance_duplicates(table.patients, whole.cells)

    def score(part: Cohort) -> dict[str, Applied]:
        return {
            name: score_comparator(each, part, card.features, whole, settings.site_values)
            for name, each in rivals.items()
        }

    check = partial(check_unseen, settings, cohort, options)
    overlap, seen = check("This version", card, table.X, table.key, table.cells.rows)
    # The version's own patients have been refused or are left out.
    result = "none found" if overlap.result in ("content", "key") else overlap.result
    notes = list(_assumptions(card, table, source))
    has_keys = table.key is not None and card.definition.group
    if result == "none found" and not (has_keys and has_comparable_keys(card, cohort, options)):
        notes.append(
            "Its own patients were looked for by their values alone, with no key to go by, so a "
            "later visit of one of them would not be recognised."
        )
    comparators = score(cohort) if len(cohort) else {}
    for name, applied in comparators.items():
        if not applied.obstacle:
            X, rows = pd.DataFrame(applied.columns), table.cells.rows[table.accepted]
            found, also_seen = check(name, rivals[name].card, X, cohort.key, rows)
            seen[table.accepted] |= also_seen
            if found.result in ("no record", "too coarse"):
                notes.append(
                    f"Whether {name} learned from these patients could not be checked. If it did, "
                    "its figures are too good."
                )
    dropped = seen[table.accepted]
    if options.unseen_only:
        who = "this version, or one compared with it," if rivals else "this version"
        reason, count = f"that {who} may have learned from", int(dropped.sum())
        notes.append(f"Left out {counted(count, 'row')} {reason}.")
        if count:
            left_out, set_aside = cohort.left_out | {reason: count}, cohort.set_aside + count
            cohort = replace(cohort, left_out=left_out, set_aside=set_aside).take(~dropped)

    refused = _refused(table, ~seen)
    if len(cohort) < FEWEST_ROWS and dropped.any():
        raise UserError(
            f"Only {len(cohort)} of {len(table.cells):,} rows can be scored and are surely new: "
            f"give at least {FEWEST_ROWS}. If this table's keys come from another numbering, add ",
            Option("own_keys", True),
            ".",
        )
    if len(cohort) < FEWEST_ROWS:
        cause = f" The commonest refusal: {next(iter(refused.reasons))}" if refused.rows else ""
        raise UserError(
            f"Only {len(cohort)} of {len(table.cells):,} rows can be scored: give at least "
            f"{FEWEST_ROWS}, or use a model whose inputs and population fit these patients.{cause}"
        )
    validated = Validated(
        version=version,
        validated_at=datetime.now(UTC),
        table=source.path.name.encode(errors="replace").decode() if source.path else None,
        data_sha256=cohort.sha256,
        refused=refused,
        imputed=cohort.X[card.features].isna().mean().to_dict(),
        overlap=result,
        notes=tuple(notes),
    )
    return cohort, validated, score(cohort) if dropped.any() else comparators


def _refused(table: CheckedRows, among: Mask) -> Refused:
    refused = among & ~table.accepted
    known = table.outcome[refused & ~np.isnan(table.outcome)]
    # With follow-up, a status alone does not say what had happened by the horizon.
    has_rate = known.size and not table.patients.definition.outcome.time
    return Refused(
        rows=refused.sum(),
        event_rate=known.mean() if has_rate else None,
        reasons=dict(Counter(table.refusals[refused]).most_common(COMMONEST_REASONS)),
    )


def _assumptions(card: Card, table: CheckedRows, source: TableSource) -> Iterator[str]:
    """What a reader of the figures cannot see from them."""
    definition = table.patients.definition
    if definition.outcome.label != card.definition.outcome.label:
        yield f"The outcome in this table is: {definition.outcome.label}."
    for name, column in source.mapping.items():
        yield f"{name} was read from {column}."
    for name, value in source.constants.items():
        yield f"{name} was set to {value} for every row."
    for finding, rows in table.warnings.items():
        if count := (rows & table.accepted).sum():
            yield f"In {count:,} rows: {wording.warning(definition, finding)}"
    exclusions = definition.population.exclusions
    if unchecked := [field.label for name, field in exclusions.items() if name not in table.fields]:
        yield f"No row was left out for what the table does not record: {'; '.join(unchecked)}."
