"""A table's rows as records for one model, each accepted or refused as the service would."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells
from pipelines.tables.decoding import Decoder, expected_of
from pipelines.tables.formats import open_table
from pipelines.tables.groups import group_rows
from schemas.arrays import Floats, Ints, Mask
from schemas.card import Card
from schemas.definition import Definition
from schemas.records import RecordSchema
from scoring.statistics.outcome import BinaryOutcome

RAGGED = "It has more or fewer cells than the header: mend its separators, or delete it if a note."

# Each row's reasons for refusal, or "" for a row that is accepted.
Refusals = NDArray[np.object_]


@dataclass(frozen=True)
class CheckedRows:
    """Every row of a file, in order."""

    # Every field of the definition, as in `pipelines.columns`; all NaN if the file lacks it.
    X: pd.DataFrame
    # 0 or 1, and NaN where it is not known, which refuses the row.
    outcome: Floats
    refusals: Refusals
    # The rows' numbers in the file.
    rows: Ints

    @property
    def accepted(self) -> Mask:
        return np.asarray(self.refusals == "")

    def cohort(self, definition: Definition, sha256: str) -> Cohort:
        """The accepted rows."""
        kept = self.accepted
        outcome = BinaryOutcome(self.outcome[kept].astype(np.intp))
        return Cohort(
            definition, self.X[kept], outcome, self.groups[kept], np.flatnonzero(kept), sha256
        )

    @property
    def groups(self) -> Ints:
        return np.asarray(self.X.index, dtype=np.intp)


def read_patients(
    schema: RecordSchema, path: Path, encoding: str = "utf-8", card: Card | None = None
) -> CheckedRows:
    """With a version's `card`, a column far from its training values refuses the file."""
    with open_table(path, expected_of(schema.definition, encoding)) as table:
        cells = table.whole()
    decoder = Decoder(schema, table, cells)
    fields, refusals = check_rows(decoder, cells)
    if card:
        decoder.compare_with_training(fields, card)
    outcome, problems = decoder.outcome(cells)
    for problem, rows in problems.items():
        _refuse(refusals, rows, str(problem))
    decoder.refuse_if_misread(len(cells))
    X = pd.DataFrame(fields).reindex(columns=list(schema.definition.fields))
    X.index = group_rows(X, decoder.patients(cells))
    return CheckedRows(X, outcome, refusals, cells.rows)


def check_rows(decoder: Decoder, cells: Cells) -> tuple[dict[str, Floats], Refusals]:
    """The fields that the table has, and why each row is refused."""
    fields = {}
    refusals = np.full(len(cells), "", dtype=object)
    for name in decoder.places:
        fields[name], problems = decoder.field(name, cells)
        for problem, rows in problems.items():
            _refuse(refusals, rows, str(problem))
    refusals[cells.ragged] = RAGGED

    checked, unrefused = decoder.schema.check_columns(fields, len(cells)), refusals == ""
    for problem, rows in checked.problems.items():
        _refuse(refusals, rows & unrefused, str(problem))
    return checked.columns, refusals


def _refuse(refusals: Refusals, rows: Mask, reason: str) -> None:
    earlier = refusals[rows]
    refusals[rows] = np.where(earlier == "", reason, earlier + f" {reason}")
