"""What a model and a pathway share as they add columns to a table."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.tables.batches import CheckedBatch
from schemas.arrays import Mask
from schemas.card import Card
from schemas.records import RecordSchema

BAR = " | "


class Answerer(NamedTuple):
    """A model or a pathway, as a table meets it."""

    schema: RecordSchema
    card: Card
    # The columns that it adds. Text is null where there is nothing to say.
    columns: pa.Schema
    # Those of the columns that it has, for the accepted rows of a batch that has any.
    find: Callable[[CheckedBatch], Mapping[str, Any]]
    has_errors: bool = True

    def answer(self, batch: CheckedBatch) -> pa.RecordBatch:
        """A row for each row of the batch. A refused row has only its `error`."""
        accepted = batch.accepted
        places = pa.array(np.cumsum(accepted) - 1, mask=~accepted)
        found = self.find(batch) if accepted.any() else {}
        columns = {name: pa.array(values).take(places) for name, values in found.items()}
        if self.has_errors:
            columns["error"] = pa.array(batch.refusals, pa.string(), mask=accepted)
        ordered = [columns.get(x.name, pa.nulls(len(accepted), x.type)) for x in self.columns]
        return pa.record_batch(ordered, schema=self.columns)


def joined_texts(texts: Mapping[str, Mask], count: int, separator: str) -> pa.Array:
    """For each row, the texts that apply to it. Few combinations occur, so each is joined once."""
    combination = np.zeros(count, dtype=np.intp)
    joined: list[str | None] = [None]
    for text, rows in texts.items():
        which, earlier = pd.factorize(combination[rows])
        combination[rows] = len(joined) + which
        joined += [separator.join(filter(None, (joined[each], text))) for each in earlier.tolist()]
    return pa.array(joined, pa.string()).take(combination)
