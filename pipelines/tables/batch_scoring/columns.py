"""What a model and a pathway share as they add columns to a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.tables.batches import CheckedBatch, CheckedTable
from pipelines.tables.cells import Cells
from schemas.arrays import Floats, Mask
from schemas.card import Card
from schemas.records import RecordSchema

BAR = " | "


class Answers(NamedTuple):
    """A row for each row of a batch. A refused row has only its `error`."""

    cells: Cells
    columns: pa.RecordBatch


class Answerer(NamedTuple):
    """A model or a pathway, as a table meets it. `answer` may add to the table's notes."""

    schema: RecordSchema
    card: Card
    # The columns that it adds. Text is null where there is nothing to say.
    columns: pa.Schema
    answer: Callable[[CheckedTable], Iterator[Answers]]


def accepted_inputs(batch: CheckedBatch, features: Sequence[str]) -> tuple[Mask, Floats]:
    """Which rows are not refused, and their inputs."""
    accepted = np.asarray(batch.refusals == "")
    return accepted, np.column_stack([batch.columns[name] for name in features])[accepted]


def with_refusals(
    found: Mapping[str, Any], batch: CheckedBatch, accepted: Mask, schema: pa.Schema
) -> pa.RecordBatch:
    """Spreads the answers for the accepted rows over all the rows."""
    places = pa.array(np.cumsum(accepted) - 1, mask=~accepted)
    columns = {name: pa.array(values).take(places) for name, values in found.items()}
    columns["error"] = pa.array(batch.refusals, pa.string(), mask=accepted)
    ordered = [columns.get(each.name, pa.nulls(len(accepted), each.type)) for each in schema]
    return pa.record_batch(ordered, schema=schema)


def joined_texts(texts: Mapping[str, Mask], count: int, separator: str) -> pa.Array:
    """For each row, the texts that apply to it. Few combinations occur, so each is joined once."""
    combination = np.zeros(count, dtype=np.intp)
    joined: list[str | None] = [None]
    for text, rows in texts.items():
        which, earlier = pd.factorize(combination[rows])
        combination[rows] = len(joined) + which
        joined += [separator.join(filter(None, (joined[each], text))) for each in earlier.tolist()]
    return pa.array(joined, pa.string()).take(combination)
