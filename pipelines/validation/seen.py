"""The patients that a version learned from, which would flatter its figures."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.overlap.records import Overlap, find_overlap
from pipelines.validation.options import ValidationOptions
from schemas.arrays import Ints, Mask
from schemas.card import Card
from schemas.errors import QuestionsError, UserError
from schemas.text.messages import Option, Question
from scoring.storage.settings import Settings


def check_unseen(
    settings: Settings,
    cohort: Cohort,
    options: ValidationOptions,
    who: str,
    card: Card,
    X: pd.DataFrame,
    key: NDArray[np.object_] | None,
    rows: Ints,
) -> tuple[Overlap, Mask]:
    """What the search found, and the rows to leave out. Without `unseen_only`, any is refused.

    `X` is the table as the version `who` reads it, and `rows` are the numbers in the file.
    """
    training = card.training
    if training and cohort.sha256 in (training.data_sha256, *training.recalibrated_on):
        raise UserError(
            f"{who} learned from that very file, so its figures there would flatter it: give "
            "other patients, or read the cross-validated figures in its report."
        )
    compared = key if has_comparable_keys(card, cohort, options) else None

    def search(kept: Mask) -> Overlap:
        keys = None if compared is None else compared[kept]
        return find_overlap(settings, card, card.definition, X[kept], keys)

    seen = np.zeros(len(X), dtype=bool)
    overlap = search(~seen)
    if not options.unseen_only:
        _refuse(who, overlap, rows)
        return overlap, seen
    if overlap.possible is None:
        cause = (
            "this table's fields cannot tell them from strangers"
            if overlap.result == "too coarse"
            else "this home folder has no record of them all"
        )
        raise UserError(
            f"{who} may have learned from some of these patients, and they cannot be left out, "
            f"since {cause}: give a table of new patients only, without ",
            Option("unseen_only", True),
            ".",
        )
    # Many exact copies can hide a few that were altered, so the rest is searched again.
    found = overlap.possible
    while found.any():
        seen[np.flatnonzero(~seen)[found]] = True
        if key is not None:
            seen |= pd.Series(key).isin(key[seen & (key != "")]).to_numpy()
        if seen.all():
            break
        found = search(~seen).rows
    return overlap, seen


def has_comparable_keys(card: Card, cohort: Cohort, options: ValidationOptions) -> bool:
    """A key that was only found may well come from another numbering."""
    is_known = options.group or cohort.definition.group == card.definition.group
    return bool(is_known and not options.own_keys)


def _refuse(who: str, overlap: Overlap, rows: Ints) -> None:
    if overlap.result in ("content", "key"):
        raise UserError(
            f"{who} was trained or recalibrated on about {overlap.rows.sum():,} of these "
            f"{len(rows):,} rows, found by their {overlap.result} (the first is row "
            f"{rows[overlap.rows][0]}), so its figures there would flatter it: add ",
            Option("unseen_only", True),
            " to measure it on the others, or read the cross-validated figures in its report.",
        )
    if overlap.in_doubt.any():
        question = Question(
            "own_keys",
            (),
            f"{who} was trained on patients with the keys of {overlap.in_doubt.sum():,} rows (the "
            f"first is row {rows[overlap.in_doubt][0]}). Are they the same patients? If so, add ",
            Option("unseen_only", True),
            ". If this table's keys come from another numbering, add ",
            Option("own_keys", True),
            ".",
        )
        raise QuestionsError([question])
