"""Columns that name a row or a patient, and so must not be learned from."""

import re

import numpy as np
import pyarrow.compute as pc

from pipelines.drafting import names
from pipelines.drafting.choices import MAX_CATEGORIES
from pipelines.drafting.profile import Profile

# With fewer different values, a column such as `sex_id` holds codes.
MIN_VARIETY, MIN_VARIETY_IF_STATED = 21, 8
# Measurements such as LVID in mm, or "LAD mid" in percent, have no more whole values than this.
MAX_SCALE_VALUES = 101
_LARGE, _LONG = 1000, 1e6
_MEASUREMENT = re.compile(r"[<>≤≥~$€£]?=? ?[\d.,]+ ?([-/:] ?[\d.,]+)? ?[^\d\s]{0,8}")


def is_identifier(profile: Profile) -> bool:
    """Whether any sign of an identifier shows. A number with a fraction is a measurement."""
    if _is_stated(profile):
        return True
    if profile.variety < MIN_VARIETY:
        return False
    if not profile.is_numeric:
        return names.suggests_identifier(profile.name) or _are_serial_words(profile)
    signs = (_is_padded, _is_long, _fills_its_digits, _counts_rows, _fits_its_name)
    return profile.is_whole and any(sign(profile) for sign in signs)


def _is_stated(profile: Profile) -> bool:
    is_measurement = profile.is_numeric and not profile.is_whole
    fewest = MIN_VARIETY_IF_STATED if names.suggests_patient(profile.name) else MIN_VARIETY
    return (
        names.states_identifier(profile.name)
        and profile.variety >= fewest
        and (not is_measurement or names.suggests_identifier(profile.name))
    )


def _are_serial_words(profile: Profile) -> bool:
    """Many different single words with digits in them, such as P-00417."""
    serials = sum(
        " " not in word and any(map(str.isdigit, word)) and not _MEASUREMENT.fullmatch(word)
        for word in profile.words
    )
    is_varied = profile.measured <= 5 * profile.variety or profile.variety > MAX_CATEGORIES
    return is_varied and serials > 0.9 * len(profile.words)


def _is_padded(profile: Profile) -> bool:
    return bool(pc.any(pc.match_substring_regex(profile.distinct.texts, r"^0\d{3,}$")).as_py())


def _is_long(profile: Profile) -> bool:
    """Numbers of seven digits or more, nearly all of one length. Viral loads vary in length."""
    lengths = np.floor(np.log10(np.maximum(profile.different, 1)))
    is_one_length = np.mean(lengths == np.median(lengths)) > 0.8
    return bool(np.median(profile.different) >= _LONG and is_one_length and _is_unrounded(profile))


def _fills_its_digits(profile: Profile) -> bool:
    """Numbers of six digits or more that recur, spread evenly over most of a power of ten."""
    low, high = profile.different[0], profile.different[-1]
    fills = low >= 1e5 and 5 * low < high < 10 * low and profile.is_even
    return bool(fills and profile.measured > 1.25 * profile.variety and _is_unrounded(profile))


def _counts_rows(profile: Profile) -> bool:
    is_unique = len(profile.different) >= 0.99 * len(profile.numbers)
    if is_unique:
        return _is_in_order(profile) or _is_dense(profile)
    starts_as_a_count = profile.different[0] in (0, 1) or profile.different[0] >= _LARGE
    return starts_as_a_count and _is_in_order(profile) and _is_dense(profile) and profile.is_even


def _fits_its_name(profile: Profile) -> bool:
    """A name such as PT or RANDID counts only where the values are no clinical scale."""
    is_large = bool(np.median(profile.different) >= _LARGE)
    if names.suggests_identifier(profile.name):
        if is_large or profile.variety > MAX_SCALE_VALUES:
            return True
    elif not names.allows_identifier(profile.name):
        return False
    counts_up = _is_dense(profile) and profile.different[0] in (0, 1)
    return profile.is_even and (is_large or counts_up or _is_in_order(profile))


def _is_dense(profile: Profile) -> bool:
    return bool(np.ptp(profile.different) < 1.1 * len(profile.different))


def _is_in_order(profile: Profile) -> bool:
    steps = np.diff(profile.numbers)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_unrounded(profile: Profile) -> bool:
    """Whether most last digits occur."""
    return len(np.unique(profile.different % 10)) > 5
