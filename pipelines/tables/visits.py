"""Joins a patient's rows where the inputs are on one and the outcome is on another."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pipelines.tables.cells import Cells
from schemas.arrays import Floats, Ints, Mask

LATER_ROW = "from later visits, whose outcome went to the patient's first row"


def join_visits(
    cells: Cells, patients: Ints, status: Floats, places: Iterable[int]
) -> tuple[Cells, Floats, Mask]:
    """Moves each patient's outcome to their first row that has none.

    The outcome is their first event, or else their last row with a status. The columns at
    `places`, such as follow-up time, move with it where that row has them. Returns the cells and
    the status after the move, and which rows now stand for a patient.
    """
    rows = pd.Series(np.arange(len(cells)), index=patients)
    first = rows[np.isnan(status)].groupby(level=0).first()
    last, event = (
        rows[~np.isnan(status)].groupby(level=0).last(),
        rows[status > 0].groupby(level=0).first(),
    )
    giver = np.arange(len(cells))
    giver[first] = event.combine_first(last).reindex(first.index).fillna(first)
    columns = list(cells.columns)
    for place in places:
        moved = columns[place].take(giver)
        columns[place] = pc.if_else(
            pc.equal(pc.utf8_trim_whitespace(moved), ""), columns[place], moved
        )
    return replace(cells, columns=columns), status[giver], np.isin(rows.to_numpy(), first)
