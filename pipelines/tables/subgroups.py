"""Reads the columns by which a report divides the patients. They need be no inputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells, Distinct
from pipelines.tables.decoding import Decoder
from schemas.arrays import Mask
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import UNMEASURED_TOKENS, normalise
from schemas.figures import SMALLEST_CELL
from schemas.text.messages import Option

NOT_RECORDED, RARER = "not recorded", "rarer values"
# A column with more different numbers is a measurement, and one with more labels is refused.
MOST_CODES, MOST_LABELS = 12, 30


def read_labels(distinct: Distinct, definition: Definition) -> NDArray[np.object_]:
    """Each row's text. Letter case and spacing make no second label, and 1.0 is 1."""
    names = dict.fromkeys({*UNMEASURED_TOKENS, *map(normalise, definition.missing)}, NOT_RECORDED)
    labels = [
        names.setdefault(token, token if token.isdecimal() else " ".join(text.split()))
        for token, text in zip(distinct.tokens(), distinct.texts.to_pylist(), strict=True)
    ]
    return np.array(labels, dtype=object)[distinct.of_row]


def read_subgroups(
    decoder: Decoder, cells: Cells, kept: Mask, cohort: Cohort
) -> dict[str, NDArray[Any]]:
    """`Cohort.subgroups`, for the cohort of the rows that are `kept`."""
    definition, found = cohort.definition, dict[str, NDArray[Any]]()
    for name in definition.subgroups:
        field = definition.fields.get(name)
        if field and (field.type != "category" or field.role):
            continue
        if (place := _place(decoder, name)) is None:
            continue
        labels = read_labels(cells.distinct(place), definition)[kept]
        is_known = labels != NOT_RECORDED
        variety = len(set(labels[is_known]))
        # A field's labels serve, unless it folds several of the column's values into one.
        if field and variety <= cohort.X[name].nunique():
            continue
        if variety > MOST_CODES and not field:
            numbers, _, is_word = decoder.values.by_row(cells, place, definition.missing)
            if not is_word[kept][is_known].any():
                found[name] = numbers[kept]
                continue
        if variety > MOST_LABELS:
            raise UserError(
                f"{name!r} has {variety:,} different values, and not all are numbers. ",
                Option("subgroups"),
                f" takes numbers, or up to {MOST_LABELS} labels: merge some in the table.",
            )
        # A label that few patients have would name them.
        holders = pd.Series(cohort.person).groupby(labels).transform("nunique").to_numpy()
        found[name] = np.where(is_known & (holders < SMALLEST_CELL), RARER, labels)
    return found


def require_subgroups(decoder: Decoder, names: Iterable[str]) -> None:
    """Refuses a name that is neither a field nor a column."""
    for name in names:
        if name not in decoder.definition.fields and _place(decoder, name) is None:
            decoder.index.require([name])


def _place(decoder: Decoder, name: str) -> int | None:
    place = decoder.place_of(name)
    return decoder.index.find([name]) if place is None else place
