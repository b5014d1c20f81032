"""Recognises a table that `extract` wrote, whose columns need no explaining."""

from collections.abc import Sequence

import numpy as np

from pipelines.tables.cells import Cells
from schemas.arrays import Mask
from schemas.fields import DOUBT
from schemas.standard import standard_fields


def extracted_fields(header: Sequence[str]) -> dict[str, int]:
    """The place of each standard field, which is in its standard unit. Empty for another table."""
    found = {name: place for place, name in enumerate(header) if name in standard_fields()}
    is_extracted = {"subject", "notes"} <= set(header) and 2 * len(found) > len(standard_fields())
    return found if is_extracted else {}


def extracted_doubts(header: Sequence[str], cells: Cells) -> dict[str, Mask]:
    """The rows in which each standard field is in doubt, whether or not a definition has it."""
    doubts = {}
    for name, place in extracted_fields(header).items():
        distinct = cells.distinct(place)
        if (is_doubt := np.array(distinct.tokens()) == DOUBT).any():
            doubts[name] = is_doubt[distinct.of_row]
    return doubts
