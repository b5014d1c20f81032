"""Reads a table as the cohort that a model is trained on."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipelines.cohort import FEWEST_TO_TRAIN_ON, FEWEST_WITH_A_START, Cohort
from pipelines.tables.batches import RAGGED
from pipelines.tables.cells import Cells
from pipelines.tables.decoding import Decoded, Decoder
from pipelines.tables.misreads import MISREAD_RULES
from pipelines.tables.published import TableUnavailableError, fetch_published
from pipelines.tables.rows import gather_cohort, patients_rows, read_sites
from pipelines.tables.source import TableSource
from pipelines.tables.subgroups import NOT_RECORDED, require_subgroups
from pipelines.tables.whole import WholeTable
from schemas.arrays import Floats, Mask
from schemas.definition import Definition, ScoreColumn
from schemas.errors import UserError
from schemas.records import RecordSchema
from schemas.text.messages import Message, Option
from schemas.text.phrases import counted, in_years, listed
from scoring.storage.paths import expanded
from scoring.storage.settings import Settings


def load_cohort(
    definition: Definition,
    settings: Settings,
    source: TableSource | None = None,
    fields: Sequence[str] = (),
) -> Cohort:
    """When `fields` are named, the table may lack the others."""
    return cohort_of(definition, load_table(definition, settings, source), fields)


def load_table(
    definition: Definition, settings: Settings, source: TableSource | None
) -> WholeTable:
    """The table in `source`, or else the definition's own or the published one."""
    if source is None and definition.source.path:
        path = Path(os.path.normpath(settings.datasets_dir / expanded(definition.source.path)))
        if not path.is_file():
            raise TableUnavailableError(
                f"The table of {definition.name} is no longer at {path}: put it back, correct "
                "`source.path` in its definition, or pass ",
                Option("data"),
                ".",
            )
        source = TableSource(path, definition.source.encoding, definition.source.sheet)
    if source:
        return WholeTable.read_for(definition, source)
    path, published = fetch_published(definition, settings)
    table = WholeTable.read_for(definition, TableSource(path))
    kept = np.arange(len(table.cells)) < (published.rows or np.inf)
    return replace(table, cells=table.cells.only(kept))


def cohort_of(definition: Definition, table: WholeTable, needed: Sequence[str] = ()) -> Cohort:
    """The cohort in a table that has been read. A value that breaks a rule becomes missing."""
    needed = [name for name in needed or definition.fields if name not in definition.never]
    decoder = Decoder(RecordSchema(definition, needed), table, table.cells, table.source)
    refuse_ragged(table.cells)
    laid = patients_rows(decoder, table.cells)
    decoded = decoder.decode(laid.cells)
    columns, reasons = _inputs(decoder, decoded, laid.cells)
    _require_columns(decoder)
    require_subgroups(decoder, definition.subgroups)
    if (site := read_sites(decoder, laid.cells)) is not None:
        reasons["with no site"] = site == NOT_RECORDED
        if reasons["with no site"].all():
            raise UserError(
                f"No row names its site in {definition.site!r}: fill that column, or do not give "
                "it as the site."
            )
    cohort = gather_cohort(decoder, table, laid, columns, decoded.doubts, reasons)
    return replace(cohort, notes=[*cohort.notes, *_describe(cohort, needed)])


def require_events(cohort: Cohort, *, has_start: bool) -> None:
    """Refuses too few patients with the outcome, or without. Extending a model takes fewer."""
    events, others = cohort.patients_by_outcome()
    fewest = FEWEST_WITH_A_START if has_start else FEWEST_TO_TRAIN_ON
    if min(events, others) >= fewest:
        return
    outcome = cohort.definition.outcome
    horizon = outcome.time and outcome.horizon_years
    within = f" within {in_years(horizon)}" if horizon else ""
    remedy = f"collect at least {fewest} of each"
    if min(events, others) >= FEWEST_WITH_A_START:
        remedy = Message(remedy, ", or extend a published equation with ", Option("start_from"))
    raise UserError(
        f"Too few events to train on: the table has {counted(events, 'different patient')} with "
        f"the outcome{within} and {others:,} without, so ",
        remedy,
        ".",
    )


def refuse_ragged(cells: Cells) -> None:
    """Refuses a table with a row whose cells do not line up with the header."""
    if cells.ragged.any():
        raise UserError(f"Row {cells.rows[cells.ragged][0]} cannot be read. {RAGGED}")


def _inputs(
    decoder: Decoder, decoded: Decoded, cells: Cells
) -> tuple[dict[str, Floats], dict[str, Mask]]:
    """Every field's column, and the rows that may not be in the population. Adds to the notes."""
    checked = decoder.schema.check_columns(decoded.columns, len(cells))
    columns, (outside, unsure) = checked.columns, np.zeros((2, len(cells)), dtype=bool)
    lost = dict.fromkeys(columns, 0)
    for problem, rows in (*decoded.problems.items(), *checked.problems.items()):
        if problem.rule == "population":
            outside |= rows
        elif problem.rule == "doubt":
            unsure |= rows
        elif problem.rule in MISREAD_RULES:
            lost[problem.field] += int(rows.sum())
            columns[problem.field] = np.where(rows, np.nan, columns[problem.field])
    decoder.notes += [
        f"{name}: {counted(count, 'impossible or unknown value')} became missing."
        for name, count in lost.items()
        if count
    ]
    for (kind, name, _, sources), rows in (decoded.warnings | checked.warnings).items():
        how = "read at a bound" if kind == "bound" else f"derived from {listed(sources)}"
        decoder.notes.append(f"{name}: {counted(int(rows.sum()), 'value')} {how}.")
    return columns, {"outside the population": outside, "whose eligibility is in doubt": unsure}


def _require_columns(decoder: Decoder) -> None:
    definition = decoder.definition
    named = [("group", definition.group), ("site", definition.site), ("date", definition.date)]
    named += [("scores", s.column) for s in definition.scores if isinstance(s, ScoreColumn)]
    for key, column in named:
        if column and decoder.index.find([column]) is None:
            raise UserError(
                f"The table has no column {column!r}: add it, or remove it from `{key}` "
                "in the definition."
            )


def _describe(cohort: Cohort, fields: Sequence[str]) -> Iterator[str]:
    if (groups := len(np.unique(cohort.patient))) < len(cohort):
        yield (
            "Rows that share a key, or are alike in every input, could be one patient and stay in "
            f"one fold: the {len(cohort):,} rows form {groups:,} groups."
        )
    if cohort.key is not None and (blank := int(np.sum(cohort.key == ""))):
        yield (
            f"{cohort.definition.group!r} is blank in {counted(blank, 'row')}, each of which "
            "counts as a patient of its own."
        )
    if cohort.date is not None and (undated := int(np.isnat(cohort.date).sum())):
        yield f"{cohort.definition.date!r} holds no date in {counted(undated, 'row')}."
    gaps = cohort.X[list(fields)].isna().sum().sort_values(ascending=False, kind="stable")
    if missing := [f"{name} {count:,}" for name, count in gaps.items() if count]:
        yield f"Missing values, whose rows stay: {listed(missing)}."
