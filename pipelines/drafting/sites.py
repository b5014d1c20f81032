"""Columns that name each patient's hospital or study."""

import re

import numpy as np

from pipelines.drafting import names
from pipelines.drafting.choices import FLAG_LABELS
from pipelines.drafting.profile import Profile
from schemas.fields import normalise

# A column with fewer rows to each value names patients or doctors.
FEWEST_ROWS_PER_SITE = 10
FEWEST_BLOCKS = 3
_A_SITE = re.compile(r"hospital|clinic\b|cent(er|re)\b|infirmary|klinik|^site\W?\w{1,3}$", re.I)
_IN_THE_BODY = re.compile(
    r"\b(anter|infer|poster|later|sept[au]|apic|apex|basal|radial|femoral|brachial|proximal|distal"
    r"|(left|right|lad|lcx|rca|arm|leg|chest|lung|colon|breast)\b)",
    re.IGNORECASE,
)


def holds_sites(profile: Profile) -> bool:
    """Whether any sign of a site shows. The site of an infarct or a puncture is none."""
    words = profile.words
    if profile.measured < FEWEST_ROWS_PER_SITE * profile.variety:
        return False
    if len(words) > 1 and all(map(_A_SITE.search, words)):
        return True
    is_yes_or_no = not FLAG_LABELS.keys().isdisjoint(map(normalise, words))
    if is_yes_or_no or sum(bool(_IN_THE_BODY.search(word)) for word in words) > len(words) / 2:
        return False
    return names.suggests_site(profile.name) or _lies_in_blocks(profile)


def _lies_in_blocks(profile: Profile) -> bool:
    """Files that were put one below another leave blocks of labels, which no sorting explains."""
    if profile.numbers.size or profile.variety < FEWEST_BLOCKS:
        return False
    starts = np.flatnonzero(np.diff(profile.value_of_row, prepend=-2))
    if len(starts) != profile.variety:
        return False
    labels = [profile.tokens[text] for text in profile.distinct.of_row[starts]]
    return labels not in (sorted(labels), sorted(labels, reverse=True))
