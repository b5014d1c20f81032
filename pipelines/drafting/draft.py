"""From a table and its target column to a definition in the home folder."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipelines.cohort import Cohort
from pipelines.drafting.column import Contents, DraftColumn
from pipelines.drafting.document import write_document
from pipelines.drafting.identifiers import choose_group, is_identifier
from pipelines.drafting.kinds import draft_column, holds_dates
from pipelines.drafting.leaks import find_leaks
from pipelines.drafting.outcome import draft_outcome, split_lists
from pipelines.tables.cells import Cells, Table
from pipelines.tables.cohort import cohort_of, refuse_ragged
from pipelines.tables.formats import Expected, name_key, open_table
from pipelines.tables.groups import number_patients, read_keys
from pipelines.tables.header import HeaderIndex
from pipelines.tables.numbers import AmbiguousNumberError, NumberReader
from pipelines.tables.source import TableSource
from schemas.catalogue import built_in_names
from schemas.definition import NAME_PATTERN, SUBJECT, Definition, Source
from schemas.errors import UserError
from schemas.fields import ClinicalField, normalise
from scoring.storage.files import replacing
from scoring.storage.settings import Settings


@dataclass(frozen=True)
class DraftOptions:
    name: str
    data: Path
    target: str
    # Each of these texts may list several values or columns, with commas between them.
    positive: Sequence[str] = ()
    exclude: Sequence[str] = ()
    group: str | None = None
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Draft:
    path: Path
    # What `corisk train` will see.
    cohort: Cohort
    columns: list[DraftColumn]

    def summary(self) -> dict[str, object]:
        definition = self.cohort.definition
        kept = [column for column in self.columns if not column.left_out]
        return {
            "name": definition.name,
            "definition": str(self.path),
            "rows": len(self.cohort.y),
            "events": int(self.cohort.y.sum()),
            "outcome": definition.outcome.model_dump(exclude_none=True),
            "group": definition.group,
            "fields": {column.name: column.kind for column in kept},
            "remarks": {column.name: column.remarks for column in kept if column.remarks},
            "review": {column.name: column.doubts for column in kept if column.doubts},
            "left_out": {c.name: c.left_out for c in self.columns if c.left_out},
            "notes": self.cohort.notes,
        }


def draft_dataset(request: DraftOptions, settings: Settings, *, replace: bool = False) -> Draft:
    """Nothing is written unless training could start from it."""
    path = _definition_path(request.name, settings, replace=replace)
    expected = Expected(frozenset([name_key(request.target)]), request.encoding)
    with open_table(request.data, expected) as table:
        cells = table.whole()
    index = HeaderIndex(table.header, cells)
    target = index.require([request.target])
    refuse_ragged(cells)
    reader = NumberReader(table, cells)
    contents = Contents(_name_at(table, target), target, cells, reader)
    outcome = draft_outcome(contents, request.positive)
    # A row of totals or units has no outcome, and must not decide what a column is.
    known = cells.only(contents.rows_among(outcome.positions))
    columns, group = _draft_columns(request, table, known, reader, index, target)

    definition = Definition(
        name=request.name,
        title=request.name,
        group=group,
        missing=contents.markers,
        outcome=outcome,
        source=Source(path=_stored_path(request.data, settings), encoding=request.encoding),
        fields=_kept_fields(columns),
    )
    cohort = cohort_of(definition, table, cells, TableSource(request.data))
    leaks = find_leaks(cohort)
    for column in columns:
        column.left_out = leaks.certain.get(column.name, column.left_out)
        column.doubts = leaks.doubtful.get(column.name, [])
    if leaks.certain:
        definition = Definition(**definition.model_dump() | {"fields": _kept_fields(columns)})
        cohort = cohort_of(definition, table, cells, TableSource(request.data))
    with replacing(path, parents=True) as file:
        file.write(write_document(definition, columns).encode())
    return Draft(path, cohort, columns)


def _definition_path(name: str, settings: Settings, *, replace: bool) -> Path:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UserError(
            f"{name!r} cannot name a dataset: use up to 64 lower-case letters, digits, - and _, "
            "starting with a letter or digit."
        )
    if name in built_in_names():
        raise UserError(
            f"{name!r} is built in: choose another name, or run `corisk train {name} --data FILE`."
        )
    path = settings.datasets_dir / f"{name}.toml"
    if path.exists() and not replace:
        raise UserError(f"{path} exists: choose another name, or replace it with `--force`.")
    return path


def _draft_columns(
    request: DraftOptions,
    table: Table,
    cells: Cells,
    reader: NumberReader,
    index: HeaderIndex,
    target: int,
) -> tuple[list[DraftColumn], str | None]:
    """Every column but the target, and the one that identifies patients."""
    names = split_lists(request.exclude, set(map(normalise, table.header)))
    settled = {index.require([name]): "You excluded it." for name in names}
    group = index.require([request.group]) if request.group else None
    if target == group or target in settled:
        raise UserError("The target cannot be excluded or be the group: leave it off that option.")
    if group is not None:
        settled[group] = "It identifies the patient."

    places = (place for place in range(len(table.header)) if place != target)
    others = {place: Contents(_name_at(table, place), place, cells, reader) for place in places}
    # Excluding an identifier must not scatter a patient's rows over the folds.
    identifiers = {i: c for i, c in others.items() if c.name and _identifies(c, i in settled)}
    key = choose_group(list(identifiers.values())) if group is None else others[group]
    patients = np.arange(len(cells))
    if key:
        patients = number_patients(read_keys(cells.columns[key._place]))

    columns = []
    for place, contents in others.items():
        if not (name := contents.name):
            if contents.distinct.texts.to_pylist() != [""]:
                columns.append(DraftColumn(f"column {place + 1}", left_out="It has no name."))
        elif place in identifiers or place in settled:
            columns.append(DraftColumn(name, left_out=settled.get(place, "It is an identifier.")))
        else:
            columns.append(_with_free_name(draft_column(contents, patients)))
            if columns[-1].field:
                index.find([name])  # Refuses a name that two columns have.
    return columns, key.name if key else None


def _identifies(contents: Contents, is_settled: bool) -> bool:
    try:
        return not holds_dates(contents) and is_identifier(contents)
    except AmbiguousNumberError:
        if is_settled:
            return False
        raise


def _name_at(table: Table, place: int) -> str:
    return " ".join(table.header[place].split())


def _with_free_name(column: DraftColumn) -> DraftColumn:
    """Requests reserve one name, but a table's names match in any letter case."""
    return dataclasses.replace(column, name=SUBJECT.title()) if column.name == SUBJECT else column


def _kept_fields(columns: Sequence[DraftColumn]) -> dict[str, ClinicalField]:
    kept = [column for column in columns if not column.left_out]
    if not kept:
        reasons = " ".join(f"{column.name}: {column.left_out}" for column in columns[:5])
        raise UserError(f"No column is left to predict from: add measurements. {reasons}".strip())
    return {column.name: column.field for column in kept if column.field}


def _stored_path(data: Path, settings: Settings) -> str:
    """A table inside the home folder is found again after that folder has moved."""
    path = data.absolute().parent.resolve() / data.name
    if path.is_relative_to(settings.home):
        path = ".." / path.relative_to(settings.home)
    return path.as_posix()
