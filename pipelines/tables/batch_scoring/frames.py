"""Scores a table into a DataFrame."""

import pandas as pd
import pyarrow as pa

from pipelines.tables import CheckedTable, TableSource
from pipelines.tables.batch_scoring.columns import Answerer


def score_to_frame(answerer: Answerer, source: TableSource) -> tuple[pd.DataFrame, list[str]]:
    """Every row's answer, on a DataFrame's own index, and what the reader has to tell the user."""
    index = source.data.index if isinstance(source.data, pd.DataFrame) else None
    found, notes = [], []
    # A file without rows is a mistake, but a DataFrame may well have been filtered down to none.
    if index is None or len(index):
        table = CheckedTable(answerer.schema, source, answerer.card)
        found, notes = list(map(answerer.answer, table)), table.notes
    whole = pa.Table.from_batches(found, answerer.columns)
    nullable = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}
    answers = whole.to_pandas(types_mapper=nullable.get)
    if index is not None:
        answers.index = index
    return answers, notes
