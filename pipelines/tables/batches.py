"""A table in batches of rows, each accepted or refused as the service would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.tables.cells import Cells
from pipelines.tables.decoding import Decoder, names_in
from pipelines.tables.eligibility import on_unread_flags, yes_or_no_columns
from pipelines.tables.source import TableSource
from schemas.arrays import Floats, Mask
from schemas.card import Card
from schemas.records import RecordSchema
from schemas.text.findings import Finding

RAGGED = "It has more or fewer cells than the header: mend its separators, or delete it if a note."

# Each row's reasons for refusal, or "" for a row that is accepted.
Refusals: TypeAlias = NDArray[np.object_]


@dataclass(frozen=True)
class CheckedBatch:
    """Some rows of a table, in order."""

    cells: Cells
    # Every accepted field as a model sees it, with derived and site values; NaN where not known.
    columns: dict[str, Floats]
    refusals: Refusals
    # What was read at a bound, derived, or taken from the site's settings, and in which rows.
    warnings: dict[Finding, Mask]
    doubts: dict[str, Mask]
    # The fields that the table or its source gives.
    fields: list[str]

    @property
    def accepted(self) -> Mask:
        return np.asarray(self.refusals == "")

    def inputs(self, features: Sequence[str]) -> Floats:
        """Those of the accepted rows."""
        return np.column_stack([self.columns[name] for name in features])[self.accepted]


class CheckedTable(Decoder):
    """A table to be scored, which gives its batches once.

    A column in another unit or coding raises `UserError` after the last batch, and the answers
    to all of them must then be thrown away. With a `card`, values far from training count so too.
    """

    def __init__(self, schema: RecordSchema, source: TableSource, card: Card | None = None) -> None:
        table = source.open(names_in(schema.definition), schema.definition.source.header)
        batches = table.batches()
        first = next(batches)
        self._batches, self._card = chain([first], batches), card
        super().__init__(schema, table, first, source)

    def __iter__(self) -> Iterator[CheckedBatch]:
        card, rows, flags = self._card, 0, dict[str, None]()
        # A pathway needs no column, so it would pass over one that has another name.
        absent = [
            name
            for name in (card.features if card and card.pathway else ())
            if self.definition.fields[name].type == "flag" and name not in self.fields
        ]
        for cells in self._batches:
            rows += len(cells)
            if absent:
                flags |= dict.fromkeys(yes_or_no_columns(self.index, cells, self.unread))
            yield check_batch(self, cells, card)
        self.misreads.refuse_if_many(rows)
        if flags:
            self.notes.append(on_unread_flags(flags, absent))


def check_batch(decoder: Decoder, cells: Cells, card: Card | None) -> CheckedBatch:
    """Applies the rules of a request to these rows. A fault in an idle field refuses no row."""
    decoded = decoder.decode(cells)
    refusals = np.full(len(cells), "", dtype=object)
    for problem, rows in decoded.problems.items():
        if problem.field not in decoder.schema.idle or problem.rule == "doubt":
            refuse(refusals, rows, str(problem))
    refusals[cells.ragged] = RAGGED

    checked, unrefused = decoder.schema.check_columns(decoded.columns, len(cells)), refusals == ""
    for problem, rows in checked.problems.items():
        refuse(refusals, rows & unrefused, str(problem))
    if card:
        decoder.compare_with_training(checked.columns, card)
    warnings = decoded.warnings | checked.warnings
    return CheckedBatch(cells, checked.columns, refusals, warnings, decoded.doubts, decoder.fields)


def refuse(refusals: Refusals, rows: Mask, reason: str) -> None:
    """Adds a reason to the refusals of these rows."""
    earlier = refusals[rows]
    refusals[rows] = np.where(earlier == "", reason, earlier + f" {reason}")
