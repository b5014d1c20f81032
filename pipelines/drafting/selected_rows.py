"""Looks for the patient's key in a table that is read by a finished definition."""

import numpy as np

from pipelines.drafting.keys import on_shared_patients
from pipelines.drafting.profile import Profile
from pipelines.drafting.visits import find_key
from pipelines.tables.decoding import names_in
from pipelines.tables.layout import selected
from pipelines.tables.outcomes import OutcomeReader
from pipelines.tables.whole import WholeTable
from schemas.definition import Definition
from schemas.text.messages import Question


class SelectedRows:
    """The rows that a definition selects, before anything is known about whose they are."""

    def __init__(self, definition: Definition, table: WholeTable) -> None:
        outcome, index = definition.outcome, table.index
        self.cells = selected(table, definition.where)
        self.reader = OutcomeReader(
            outcome, index, table.values, definition.date_order, definition.missing
        )
        self.status = self.reader.status(self.cells)
        self.known = self.cells.only(~np.isnan(self.status) & ~self.cells.ragged)
        self._profiles = [Profile(table, place, self.known) for place in range(len(table.header))]
        self._target = index.require(outcome.columns)
        read = index.places_of([*names_in(definition), *table.source.mapped_names])
        self._inputs = sorted(read - {self._target})
        self._parts = index.places_of([*outcome.time_columns, definition.site, definition.date])

    def find_key(self) -> tuple[Profile | None, list[Question]]:
        """The key among the other columns, or the question if several could be."""
        taken, everywhere = {*self._inputs, *self._parts}, range(len(self._profiles))
        return find_key(self._profiles, self._target, taken, everywhere)

    def on_shared_patients(self) -> list[Question]:
        """The question, if some of the rows seem to be one patient's."""
        inputs, target = [self._profiles[x] for x in self._inputs], self._profiles[self._target]
        return on_shared_patients(inputs, [], target, np.arange(len(self.known))) if inputs else []
