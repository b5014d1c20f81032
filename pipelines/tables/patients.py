"""A table of patients and their outcomes, as a model would be validated on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.batches import Refusals, check_batch, refuse
from pipelines.tables.decoding import Decoder
from pipelines.tables.outcomes import NO_OUTCOME, how_to_write
from pipelines.tables.rows import gather_cohort, patients_rows
from pipelines.tables.subgroups import require_subgroups
from pipelines.tables.whole import WholeTable
from schemas.arrays import Floats, Ints, Mask
from schemas.card import Card
from schemas.records import RecordSchema
from schemas.text.findings import Finding


@dataclass(frozen=True)
class CheckedRows:
    """Every row that stands for a patient, in order, accepted or refused as the service would."""

    # The accepted rows. Its `left_out` counts the others.
    patients: Cohort
    # Every field of the definition, as in `pipelines.columns`; all NaN if the table lacks it.
    X: pd.DataFrame
    # 0, 1, or 2 for a competing event. NaN where it is not known, which refuses the row.
    outcome: Floats
    key: NDArray[np.object_] | None
    refusals: Refusals
    warnings: dict[Finding, Mask]
    # The rows' numbers in the file.
    rows: Ints
    # The fields that the table or its source gives.
    fields: list[str]

    @property
    def accepted(self) -> Mask:
        """Which rows are not refused."""
        return np.asarray(self.refusals == "")


def read_patients(schema: RecordSchema, table: WholeTable, card: Card | None = None) -> CheckedRows:
    """The table may lack the key, site, date and score columns.

    With a version's `card`, a column far from its training values refuses the table.
    """
    definition, decoder = schema.definition, Decoder(schema, table, table.cells, table.source)
    if card:
        # Another site's table may well lack the version's own subgroups.
        require_subgroups(decoder, sorted({*definition.subgroups} - {*card.definition.subgroups}))
    laid = patients_rows(decoder, table.cells)
    cells, columns, refusals, warnings, doubts, fields = check_batch(decoder, laid.cells, card)
    reasons = {"that the model refuses": refusals != ""}
    copy = f"{definition.name}-local" if card and card.definition.outcome.horizon_years else None
    patients = gather_cohort(decoder, table, laid, columns, doubts, reasons, copy)
    for reason, rows in laid.outcomes.unknown.items():
        remedy = how_to_write(definition.outcome) if reason == NO_OUTCOME else "Give its time."
        refuse(refusals, rows & ~cells.ragged, f"outcome: It is not known. {remedy}")
    X = pd.DataFrame({name: columns[name] for name in definition.fields})
    status = laid.outcomes.status
    return CheckedRows(patients, X, status, laid.key, refusals, warnings, cells.rows, fields)
