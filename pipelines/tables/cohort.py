"""Reads a table as the cohort that a model is trained on."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells, Table
from pipelines.tables.decoding import MISREAD_RULES, Decoder, expected_of, listed
from pipelines.tables.formats import open_table
from pipelines.tables.groups import group_rows
from pipelines.tables.patients import RAGGED
from pipelines.tables.published import TableUnavailableError, fetch_published
from schemas.arrays import Ints
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.records import RecordSchema
from scoring.statistics.outcome import BinaryOutcome
from scoring.storage.settings import Settings

# Nested five-fold cross-validation then still has a few of each class in every inner fold.
MIN_PER_CLASS = 20


def load_cohort(
    definition: Definition,
    settings: Settings,
    path: Path | None = None,
    encoding: str = "utf-8",
    fields: Sequence[str] = (),
) -> Cohort:
    """From `path`, or else from the definition's own table or the published one.

    When `fields` are named, the table may lack the others.
    """
    source, rows = definition.source, None
    if path is None and source.path:
        path = Path(os.path.normpath(settings.datasets_dir / Path(source.path).expanduser()))
        encoding = source.encoding if encoding == "utf-8" else encoding
        if not path.is_file():
            raise TableUnavailableError(
                f"The table of {definition.name} is no longer at {path}: put it back, "
                "correct `source.path` in its definition, or pass `--data`."
            )
    elif path is None:
        path, published = fetch_published(definition, settings)
        rows, encoding = published.rows, "utf-8"
    with open_table(path, expected_of(definition, encoding)) as table:
        cells = table.whole()
    if rows:
        cells = cells.only(np.arange(len(cells)) < rows)
    return cohort_of(definition, table, cells, file_sha256(path), fields)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cohort_of(
    definition: Definition, table: Table, cells: Cells, sha256: str, needed: Sequence[str] = ()
) -> Cohort:
    """A value that breaks a rule becomes missing, and its row stays."""
    decoder = Decoder(RecordSchema(definition, needed or list(definition.fields)), table, cells)
    refuse_ragged(cells)
    fields, notes = {}, []
    outside = np.zeros(len(cells), dtype=bool)
    for name in decoder.places:
        fields[name], problems = decoder.field(name, cells)
        for problem, rows in problems.items():
            outside |= rows & (problem.rule == "population")
        if lost := sum(rows.sum() for p, rows in problems.items() if p.rule in MISREAD_RULES):
            notes.append(f"{name}: {counted(lost, 'impossible or unknown value')} became missing.")
    y, _ = decoder.outcome(cells)
    decoder.refuse_if_misread(len(cells))

    X = pd.DataFrame(fields).reindex(columns=list(definition.fields))
    patients = decoder.patients(cells)
    if definition.group and patients is None:
        raise UserError(
            f"The table has no column {definition.group!r} to tell patients apart: add it, "
            "or remove `group` from the definition."
        )
    X.index = group_rows(X, patients)
    unknown = np.isnan(y)
    for left_out, why in ((unknown, "with no known outcome"), (outside, "outside the population")):
        if left_out.any():
            count, first = counted(left_out.sum(), "row"), cells.rows[left_out][0]
            notes.append(f"Left out {count} {why} (the first is row {first}).")
    kept = ~(unknown | outside)
    X, events = X[kept], y[kept].astype(np.intp)
    _require_events(X, events)
    return Cohort(
        definition,
        X,
        BinaryOutcome(events),
        X.index.to_numpy(),
        np.flatnonzero(kept),
        sha256,
        notes=notes + _describe(X[list(needed or X)]),
    )


def refuse_ragged(cells: Cells) -> None:
    if cells.ragged.any():
        raise UserError(f"Row {cells.rows[cells.ragged][0]} cannot be read. {RAGGED}")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _require_events(X: pd.DataFrame, y: Ints) -> None:
    events, others = (X.index[y == side].nunique() for side in (1, 0))
    if min(events, others) < MIN_PER_CLASS:
        raise UserError(
            f"Too few events to train on: the table has {counted(events, 'different patient')} "
            f"with the outcome and {others:,} without, so collect at least {MIN_PER_CLASS} of each."
        )


def _describe(X: pd.DataFrame) -> list[str]:
    notes = []
    if (groups := X.index.nunique()) < len(X):
        notes.append(
            f"Repeated rows or patients: the {len(X):,} rows form {groups:,} groups, "
            "and each group stays in one fold."
        )
    gaps = X.isna().sum().sort_values(ascending=False, kind="stable")
    if missing := [f"{name} {count:,}" for name, count in gaps.items() if count]:
        notes.append(f"Missing values, whose rows stay: {listed(missing)}.")
    return notes
