"""A table of patients and their outcomes, as a model would be validated on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.batches import CheckedBatch, check_batch, refuse
from pipelines.tables.decoding import Decoder
from pipelines.tables.outcomes import NO_OUTCOME, how_to_write
from pipelines.tables.rows import gather_cohort, patients_rows
from pipelines.tables.subgroups import require_subgroups
from pipelines.tables.whole import WholeTable
from schemas.arrays import Floats
from schemas.card import Card
from schemas.records import RecordSchema


@dataclass(frozen=True)
class CheckedRows(CheckedBatch):
    """Every row that stands for a patient. An unknown outcome refuses a row too."""

    # The accepted rows. Its `left_out` counts the others.
    patients: Cohort
    # 0, 1, or 2 for a competing event, and NaN where it is not known.
    outcome: Floats
    key: NDArray[np.object_] | None

    @property
    def X(self) -> pd.DataFrame:  # noqa: N802 - scikit-learn's name
        """Every field of the definition, as in `pipelines.columns`."""
        return pd.DataFrame({name: self.columns[name] for name in self.patients.definition.fields})


def read_patients(schema: RecordSchema, table: WholeTable, card: Card | None = None) -> CheckedRows:
    """The table may lack the key, site, date and score columns.

    With a version's `card`, a column far from its training values refuses the table.
    """
    definition, decoder = schema.definition, Decoder(schema, table, table.cells, table.source)
    if card:
        # Another site's table may well lack the version's own subgroups.
        require_subgroups(decoder, sorted({*definition.subgroups} - {*card.definition.subgroups}))
    laid = patients_rows(decoder, table.cells)
    batch = check_batch(decoder, laid.cells, card)
    reasons = {"that the model refuses": ~batch.accepted}
    copy = f"{definition.name}-local" if card and card.definition.outcome.horizon_years else None
    patients = gather_cohort(decoder, table, laid, batch.columns, batch.doubts, reasons, copy)
    for reason, rows in laid.outcomes.unknown.items():
        remedy = how_to_write(definition.outcome) if reason == NO_OUTCOME else "Give its time."
        refuse(batch.refusals, rows & ~laid.cells.ragged, f"outcome: It is not known. {remedy}")
    return CheckedRows(**vars(batch), patients=patients, outcome=laid.outcomes.status, key=laid.key)
