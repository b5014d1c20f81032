"""Columns that name a row or a patient, and so must not be learned from."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from pipelines.drafting.column import Contents
from pipelines.drafting.kinds import DECORATED_NUMBER
from pipelines.drafting.names import (
    ends_in_id,
    ends_like_identifier,
    suggests_identifier,
    suggests_patient,
)

# With fewer different values, a column such as `sex_id` holds codes.
MIN_VARIETY = 20
# With more rows than this to each value, an identifier is a clinic's or a doctor's.
MAX_ROWS_PER_PATIENT = 20
# Measurements such as LVID in mm, or "LAD mid" in percent, have no more whole values than this.
MAX_SCALE_VALUES = 101
_LONG_NUMBER = 1e6


def is_identifier(contents: Contents) -> bool:
    if contents.variety <= MIN_VARIETY:
        return False
    numbers = contents.row_numbers
    if len(numbers) < contents.words.total():
        return (
            suggests_identifier(contents.name)
            or ends_in_id(contents.name)
            or _are_serials(contents)
        )
    if (numbers != np.rint(numbers)).any():
        return suggests_patient(contents.name)
    is_no_scale = contents.variety > MAX_SCALE_VALUES
    if suggests_identifier(contents.name) or (is_no_scale and ends_in_id(contents.name)):
        return True

    different, repeats = np.unique(numbers, return_counts=True)
    steps = np.diff(numbers)
    in_order = bool((steps >= 0).all() or (steps <= 0).all())
    is_dense = np.ptp(different) < 1.1 * len(different)
    is_unique = len(different) >= 0.99 * len(numbers)
    is_unrounded, size = len(np.unique(different % 10)) > 5, np.median(different)
    counts_up = is_dense and (different[0] in (0, 1) or different[0] >= 1000)
    if ends_like_identifier(contents.name) and (size >= 1000 or (counts_up and different[0] > 0)):
        return True

    # Whatever its name, no measurement looks like these.
    is_long = is_unrounded and size >= _LONG_NUMBER
    # Numbers this far apart do not repeat by chance.
    recurs = is_unrounded and np.median(np.diff(different)) > 20 and np.mean(repeats > 1) > 0.25
    is_padded = pc.any(pc.match_substring_regex(contents.distinct.texts, r"^0\d{3,}$")).as_py()
    is_serial = (in_order and counts_up) or (is_unique and (in_order or is_dense))
    return bool(is_long or recurs or is_padded or is_serial)


def choose_group(identifiers: Sequence[Contents]) -> Contents | None:
    """The identifier that most likely stands for a patient."""
    possible = [
        contents
        for contents in identifiers
        if suggests_patient(contents.name)
        or contents.measured <= MAX_ROWS_PER_PATIENT * contents.variety
    ]

    def likelihood(contents: Contents) -> tuple[bool, bool, bool, int]:
        repeats = contents.variety < contents.measured
        name = contents.name
        return suggests_patient(name), repeats, suggests_identifier(name), contents.variety

    return max(possible, key=likelihood, default=None)


def _are_serials(contents: Contents) -> bool:
    """Many different single words with digits in them, such as P-00417."""
    serials = sum(
        " " not in word and any(map(str.isdigit, word)) and not DECORATED_NUMBER.fullmatch(word)
        for word in contents.words
    )
    is_varied = contents.measured <= 5 * contents.variety
    return is_varied and serials > 0.9 * len(contents.words)
