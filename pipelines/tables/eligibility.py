"""A table's unread yes/no columns may record what a model or a pathway asks for."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pipelines.tables.cells import Cells, Distinct
from pipelines.tables.header import HeaderIndex
from pipelines.tables.markers import means_unmeasured
from schemas.definition import Definition, ScoreColumn
from schemas.errors import QuestionsError
from schemas.fields import FLAG_CODES, index_tokens
from schemas.text.messages import Message, Option, Question
from schemas.text.phrases import listed, quoted

_YES_OR_NO = {*index_tokens(FLAG_CODES), "checked", "unchecked", "present", "absent", "x"}
# A yes/no column may hold a few other codes, such as 9 for unknown.
MOST_TEXTS, LEAST_SHARE = 20, 0.9


def unread_columns(definition: Definition, index: HeaderIndex, read: Iterable[int]) -> list[int]:
    """The places of the columns that are not `read`, and that the definition does not name."""
    outcome = definition.outcome
    named = [definition.group, definition.site, definition.date, *definition.subgroups]
    named += [*definition.aliases, *definition.where, *outcome.columns, *outcome.time_columns]
    named += [score.column for score in definition.scores if isinstance(score, ScoreColumn)]
    known = {*read, *index.places_of(named)}
    return [place for place in range(len(index.header)) if place not in known]


def require_eligible(
    exclusions: Collection[str], index: HeaderIndex, cells: Cells, unread: Iterable[int]
) -> None:
    """Raises the question if any of the `unread` columns could hold one of `exclusions`."""
    columns = yes_or_no_columns(index, cells, unread)
    if not columns:
        return
    question = Question(
        "eligibility",
        columns,
        f"Does any of {', '.join(map(repr, columns))} record who is outside this model's "
        f"population? It is not for patients with {', '.join(exclusions)}, and no column is read "
        "for these. Name each column that does, as in ",
        Option("map", {next(iter(exclusions)): "COLUMN"}),
        ". If none of the others does, add ",
        Option("all_eligible", True),
        ".",
    )
    raise QuestionsError([question])


def on_unread_flags(columns: Iterable[str], absent: Sequence[str]) -> Message:
    return Message(
        f"Yes/no columns that were not read: {quoted(columns)}. No column gives "
        f"{listed(absent, in_full=True)}, so each counts as not known. Name any column that does, "
        "as in ",
        Option("map", {absent[0]: "COLUMN"}),
        ".",
    )


def yes_or_no_columns(index: HeaderIndex, cells: Cells, places: Iterable[int]) -> list[str]:
    """The names of those of these columns that hold yes or no."""
    return [index.header[p].strip() for p in places if _holds_yes_or_no(cells.distinct(p))]


def _holds_yes_or_no(distinct: Distinct) -> bool:
    if len(distinct.texts) > MOST_TEXTS:
        return False
    counts = list(zip(distinct.tokens(), np.bincount(distinct.of_row).tolist(), strict=True))
    measured = sum(rows for token, rows in counts if not means_unmeasured(token))
    return sum(rows for token, rows in counts if token in _YES_OR_NO) > LEAST_SHARE * measured
