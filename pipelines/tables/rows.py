"""Everything that a table says about its rows beside the inputs, and the cohort that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells
from pipelines.tables.dates import Dates, read_dates
from pipelines.tables.decoding import Decoder
from pipelines.tables.extracted import extracted_doubts
from pipelines.tables.groups import group_rows, number_patients
from pipelines.tables.layout import Layout, lay_out
from pipelines.tables.other_columns import read_others
from pipelines.tables.outcomes import OutcomeReader
from pipelines.tables.subgroups import read_labels, read_subgroups
from schemas.arrays import Floats, Mask
from schemas.definition import ScoreColumn
from schemas.errors import QuestionsError, UserError
from schemas.text.messages import Option
from schemas.text.phrases import counted

_HIGHEST_SCORE = {"probability": 1.0, "percent": 100.0}


class RowFacts:
    """The `cells` that stand for a patient, with their outcome, key, site, date and scores.

    Each is None if the table lacks it. Raises `QuestionsError` if it is unclear what the rows are.
    """

    def __init__(self, decoder: Decoder, cells: Cells) -> None:
        definition = decoder.definition
        self._decoder, self._definition, self._whole = decoder, definition, cells
        if not definition.outcome.columns:
            raise UserError(
                f"{definition.name} does not say how a table records its outcome: name the column "
                "with ",
                Option("target"),
                ".",
            )
        if decoder.index.find(definition.outcome.columns) is None:
            # Renaming the column would not help a file that is recoded as well.
            decoder.decode(cells)
            decoder.misreads.refuse_if_many(len(cells))
        reader = OutcomeReader(
            definition.outcome,
            decoder.index,
            decoder.values,
            definition.date_order,
            definition.missing,
            decoder.notes,
        )
        self._laid = laid = lay_out(cells, Layout.of(definition), reader)
        if laid.questions:
            raise QuestionsError(laid.questions)
        self.cells, self.key, self.outcomes = laid.cells, laid.key, laid.outcomes
        self.site, self.date = self._read_sites(), self._read_dates()
        self.scores = {
            score.column: self._read_score(score, place)
            for score in definition.scores
            if isinstance(score, ScoreColumn) and (place := self._place(score.column)) is not None
        }

    def cohort(
        self,
        columns: Mapping[str, Floats],
        reasons: Mapping[str, Mask],
        sha256: str,
        notes: Sequence[str],
        doubts: Mapping[str, Mask],
    ) -> Cohort:
        """The rows that none of `reasons` leaves out. A row counts under its first reason."""
        definition, kept = self._definition, np.ones(len(self.cells), dtype=bool)
        lost, notes = dict(self._laid.left_out), list(notes)
        for reason, rows in reasons.items():
            lost[reason] = self.cells.rows[rows & kept]
            kept &= ~rows
        left_out = {reason: len(numbers) for reason, numbers in lost.items() if len(numbers)}
        for reason, count in left_out.items():
            first = lost[reason][0]
            notes.append(f"Left out {counted(count, 'row')} {reason} (the first is row {first}).")
        X = pd.DataFrame({name: columns[name][kept] for name in definition.fields})
        doubts = {**extracted_doubts(self._decoder.index.header, self.cells), **doubts}
        cohort = Cohort(
            definition,
            X,
            self.outcomes.of(kept, definition.outcome.horizon_years),
            group_rows(X, None if self.key is None else number_patients(self.key[kept])),
            self._laid.position[kept],
            sha256,
            doubts={name: rows[kept] for name, rows in doubts.items()},
            key=None if self.key is None else self.key[kept],
            site=None if self.site is None else self.site[kept],
            date=None if self.date is None else self.date[kept],
            scores={column: values[kept] for column, values in self.scores.items()},
            left_out=left_out,
            set_aside=sum(map(len, self._laid.left_out.values())),
            notes=notes,
        )
        others = read_others(self._decoder, self._whole, cohort)
        subgroups = read_subgroups(self._decoder, self.cells, kept, cohort)
        return replace(cohort, others=others, subgroups=subgroups)

    def _place(self, name: str | None) -> int | None:
        return self._decoder.index.find([name]) if name else None

    def _read_sites(self) -> NDArray[np.object_] | None:
        if (place := self._place(self._definition.site)) is None:
            return None
        return read_labels(self.cells.distinct(place), self._definition)

    def _read_dates(self) -> Dates | None:
        name = self._definition.date
        if not name or (place := self._place(name)) is None:
            return None
        [dates] = read_dates([self.cells.columns[place]], name, self._definition.date_order)
        unreadable = int(np.isnat(dates).sum())
        self._decoder.misreads.add(place, "Every row needs a date such as 2024-01-31.", unreadable)
        return dates

    def _read_score(self, score: ScoreColumn, place: int) -> Floats:
        unit, missing = "%" if score.scale == "percent" else None, self._definition.missing
        values, _, wrong = self._decoder.values.by_row(self.cells, place, missing, unit)
        wanted = "a number"
        if highest := _HIGHEST_SCORE.get(score.scale):
            wrong, wanted = wrong | (values < 0) | (values > highest), f"from 0 to {highest:g}"
        message = f"A score whose `scale` is {score.scale} is {wanted}."
        self._decoder.misreads.add(place, message, int(wrong.sum()))
        return np.where(wrong, np.nan, values)
