"""Decides whether a column is a number, a flag or a category, or is no input at all."""

import re
from collections import Counter

import numpy as np

from pipelines.drafting.column import Contents, DraftColumn
from pipelines.drafting.names import suggests_sex
from pipelines.drafting.outliers import missing_codes, plausible_range, stands_apart
from pipelines.tables.misreads import MISREAD_SHARE
from pipelines.tables.phrases import counted, listed
from schemas.arrays import Floats, Ints
from schemas.fields import FLAG_CODES, ClinicalField, Code, index_tokens, normalise

MAX_CATEGORIES = 50
MAX_LABEL_LENGTH = 80
# A column of up to so many whole numbers may hold codes.
MAX_CODES = 7
MAX_DECIMALS = 6
FLAG_LABELS = index_tokens(FLAG_CODES)
# Such as <3, 55% and 120/80.
DECORATED_NUMBER = re.compile(r"[<>≤≥]=? ?[\d.,]+|[\d.,]+ ?%|\d{2,3} ?/ ?\d{2,3}")
_DATE = re.compile(
    r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}\b|\d{1,2}:\d\d|\d{4}-\d\d$"
    r"|\d\d[A-Za-z]{3}\d{4}\b|[A-Za-z]{3,9} \d{1,2}, \d{4}\b"
)
# The definition is published, so a label must not be one patient's own. A long one may be a note.
FEWEST_OWNERS, FEWEST_OWNERS_OF_A_NOTE, WORDS_IN_A_NOTE = 2, 5, 4


def holds_dates(contents: Contents) -> bool:
    dates = sum(count for word, count in contents.words.items() if _DATE.match(word))
    # Such as 20240131.
    years, days = np.divmod(contents.row_numbers, 10_000)
    is_day = (years > 1880) & (years < 2100) & (days > 100) & (days < 1232) & (days % 100 < 32)
    return bool(dates + is_day.sum() > contents.measured / 2)


def draft_column(contents: Contents, patients: Ints) -> DraftColumn:
    """`patients` numbers each row's patient."""
    name, words = contents.name, contents.words
    if not contents.measured:
        return DraftColumn(name, left_out="It is empty.")
    if contents.variety == 1:
        has_blanks = contents.measured < contents.counts.sum()
        advice = " If a blank means no, write that in." if has_blanks else ""
        return DraftColumn(name, left_out=f"It is constant.{advice}")
    if holds_dates(contents):
        return DraftColumn(name, left_out="It holds dates or times.")
    # A common word among a few numbers is one more grade, as in 0, 1, 2, "3+".
    is_graded = contents.variety <= MAX_CODES and max(words.values(), default=0) > 1
    if is_graded or words.total() > MISREAD_SHARE * contents.measured:
        if contents.variety > MAX_CODES and all(map(DECORATED_NUMBER.fullmatch, words)):
            why = "Its numbers come with a sign such as <, % or /: write each as one plain number."
            return DraftColumn(name, left_out=why)
        if contents.variety > MAX_CATEGORIES:
            mixed = len(contents.row_numbers) > words.total()
            why = "It mixes numbers and text." if mixed else "It is free text."
            return DraftColumn(name, left_out=why)
        return _choice(name, contents.labels(), contents.owners(patients), contents.markers)

    codes = missing_codes(contents.row_numbers)
    is_coded = np.isin(contents.row_numbers, codes)
    numbers = contents.row_numbers[~is_coded]
    missing: tuple[Code, ...] = (*contents.markers, *codes)
    if contents.variety - len(words) - len(codes) <= 2:
        counts = Counter(_count_labels(numbers))
        column = _choice(name, counts, counts, missing)
    else:
        column = _number(name, numbers, missing)
    if codes:
        column.remarks.append(
            f"{listed([str(code) for code in codes])} lies far from all other values, so it is "
            f"read as missing ({counted(is_coded.sum(), 'row')}). If it is real, delete it from "
            "`missing`."
        )
    if words:
        column.remarks.append(
            f"Text became missing ({counted(words.total(), 'row')}), and is refused when scoring: "
            "write a bound such as <3 as a number."
        )
    return column


def _count_labels(numbers: Floats) -> dict[str, int]:
    return {normalise(x): int((numbers == x).sum()) for x in np.unique(numbers).tolist()}


def _number(name: str, numbers: Floats, missing: tuple[Code, ...]) -> DraftColumn:
    remarks = []
    different = np.unique(numbers)
    exact = (d for d in range(MAX_DECIMALS) if np.allclose(different, different.round(d), 1e-12, 0))
    decimals = next(exact, MAX_DECIMALS)
    if fences := plausible_range(numbers):
        wild = int(((numbers < fences[0]) | (numbers > fences[1])).sum())
        remarks.append(
            f"{counted(wild, 'wild value')}, outside {fences[0]:.10g} to {fences[1]:.10g}, "
            "became missing. If such values are real, delete `range`, or they are refused."
        )
    if stands_apart(0, numbers):
        remarks.append("Its many zeros lie far from the rest. If unmeasured, add `missing = [0]`.")
    if not decimals and len(different) <= MAX_CODES:
        remarks.append("If its few values are codes in no order, make it a category.")
    field = ClinicalField(
        type="number", label=name, missing=missing, range=fences, decimals=decimals
    )
    return DraftColumn(name, field, remarks=remarks)


def _choice(
    name: str, counts: Counter[str], owners: Counter[str], missing: tuple[Code, ...]
) -> DraftColumn:
    # Which sex a 1 stands for is not in the table, so its codes stay codes.
    may_be_flag = not suggests_sex(name)
    labels = [label for label in counts if _is_shared(label, owners[normalise(label)])]
    meanings = {FLAG_LABELS.get(normalise(label)) for label in labels}
    as_flag = {label: FLAG_LABELS.get(normalise(label)) for label in counts}
    if may_be_flag and None not in meanings and {"no", "yes"} <= set(as_flag.values()):
        field = ClinicalField(type="flag", label=name, missing=missing)
        strays = sum(counts[label] for label, meaning in as_flag.items() if not meaning)
    else:
        strays = counts.total() - sum(counts[label] for label in labels)
        if strays > MISREAD_SHARE * counts.total() or max(map(len, counts)) > MAX_LABEL_LENGTH:
            return DraftColumn(name, left_out="It is free text.")
        if len(labels) < 2 or (may_be_flag and len(meanings) == 1 and None not in meanings):
            return DraftColumn(name, left_out="It is constant, or all but constant.")
        categories = dict.fromkeys(labels, ())
        field = ClinicalField(type="category", label=name, missing=missing, categories=categories)
    remarks = []
    if strays:
        remarks.append(
            f"Very rare labels became missing ({counted(strays, 'row')}), and are refused when "
            "scoring unless you add them."
        )
    initials = {normalise(label)[:1] for label in labels if len(label) > 1 and label.isalpha()}
    if field.categories and not initials.isdisjoint(map(normalise, labels)):
        remarks.append('If two labels mean the same, join them, as in `categories.Male = ["M"]`.')
    return DraftColumn(name, field, remarks=remarks)


def _is_shared(label: str, owners: int) -> bool:
    is_note = len(label.split()) >= WORDS_IN_A_NOTE
    return owners >= (FEWEST_OWNERS_OF_A_NOTE if is_note else FEWEST_OWNERS)
