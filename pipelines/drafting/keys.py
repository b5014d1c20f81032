"""Finds the column that tells patients apart, and asks where rows share patients without one."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipelines.drafting import names
from pipelines.drafting.profile import Profile
from pipelines.drafting.repeated_patients import (
    MAX_READINGS_PER_PATIENT,
    MAX_ROWS_PER_PATIENT,
    MIN_REPEATED_SHARE,
    NEARLY_ALWAYS,
    OFTEN,
    RowPairs,
    is_varied,
    steady_columns,
    telling_columns,
)
from schemas.arrays import Ints
from schemas.text.messages import Message, Option, Question, say
from schemas.text.phrases import quoted

# Only the first so many rows are searched for shared patients.
COMPARED_ROWS = 100_000


def choose_key(
    identifiers: Sequence[Profile], inputs: Sequence[Profile], target: Profile
) -> tuple[Profile | None, list[Question]]:
    """The column that most likely stands for a patient, or the question if several could."""
    named = [each for each in identifiers if names.suggests_patient(each.name)]
    repeating = [each for each in identifiers if each.variety < each.measured]
    possible = [each for each in repeating if each.measured <= MAX_ROWS_PER_PATIENT * each.variety]
    candidates = (
        [each for each in named if each in repeating]
        or named
        or [each for each in possible if _holds_rows_together(each, [target, *inputs])]
        or [each for each in repeating if _fixes_a_measurement(each, inputs)]
        or [each for each in possible if _is_named(each)]
    )
    if not candidates:
        unique = [each for each in identifiers if each not in repeating]
        return max(unique, key=lambda each: (_is_named(each), each.variety), default=None), []
    # Admissions lie within patients, so the widest groups are the safe ones.
    widest = max(candidates, key=lambda each: (each.measured / each.variety, each.measured))
    others = [each for each in candidates if not _lies_within(each, widest)]
    if not others:
        return widest, []
    columns = [each.name for each in (widest, *others)]
    text = f"Which of {quoted(columns)} identifies a patient? "
    return widest, [Question("key", columns, text, _how_to_name(widest.name))]


def on_shared_patients(
    inputs: Sequence[Profile], texts: Sequence[Profile], target: Profile, patients: Ints
) -> list[Question]:
    """The question, if rows that count as different `patients` seem to be the same.

    `texts` were left out, but may tell patients apart, as a name or a birthday does.
    """
    rows = np.sort(np.unique(patients, return_index=True)[1])[:COMPARED_ROWS]
    # Identical rows stay in one fold anyway.
    values = pd.DataFrame({i: each.value_of_row[rows] for i, each in enumerate(inputs)})
    rows = rows[values.drop_duplicates().index]
    ranks, outcome = [each.value_of_row[rows] for each in inputs], target.value_of_row[rows]
    places = steady_columns(ranks, outcome) or telling_columns(ranks, outcome)
    alike = [inputs[place] for place in places] or [
        each
        for each in texts
        # Different patients who share a birthday share an age too, so the outcome must also agree.
        if _pairs_by(each, rows).agreement(target.value_of_row) >= OFTEN
        and _fixes_a_measurement(each, inputs)
    ]
    if not alike:
        return []
    columns = [each.name for each in alike]
    text = (
        f"Do some rows belong to the same patient? Many agree on {quoted(columns)} and more, and "
        "scattering them over the folds would flatter the model. "
    )
    return [Question("repeated_patients", columns, text, _how_to_name("COLUMN"))]


def _pairs_by(key: Profile, rows: Ints) -> RowPairs:
    first, second = RowPairs.by(key.value_of_row[rows], MAX_READINGS_PER_PATIENT)
    return RowPairs(rows[first], rows[second])


def _fixes_a_measurement(key: Profile, inputs: Sequence[Profile]) -> bool:
    """Whether many rows repeat the key, and with it an input such as the age."""
    pairs = RowPairs.by(key.value_of_row, MAX_READINGS_PER_PATIENT)
    return len(pairs.first) >= MIN_REPEATED_SHARE * len(key.cells) and any(
        is_varied(each.value_of_row) and pairs.agreement(each.value_of_row) >= OFTEN
        for each in inputs
    )


def _holds_rows_together(key: Profile, others: Sequence[Profile]) -> bool:
    pairs = RowPairs.by(key.value_of_row)
    return any(pairs.agreement(other.value_of_row) >= OFTEN for other in others)


def _lies_within(inner: Profile, outer: Profile) -> bool:
    first, second = RowPairs.by(inner.value_of_row)
    return not first.size or bool(
        np.mean(outer.value_of_row[first] == outer.value_of_row[second]) > NEARLY_ALWAYS
    )


def _is_named(profile: Profile) -> bool:
    return names.states_identifier(profile.name) or names.suggests_identifier(profile.name)


def _how_to_name(example: str) -> Message:
    text = "Name the column of the patient's key, as in "
    otherwise = say("If every row is another patient", "group", False)
    return Message(text, Option("group", example), ".", otherwise)
