"""Drafts a number field, and says what became of every value that is no ordinary number."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from pipelines.drafting.choices import FLAG_LABELS, MAX_CATEGORIES, choice
from pipelines.drafting.decision import Decision, as_code
from pipelines.drafting.options import MISSING
from pipelines.drafting.outliers import (
    missing_codes,
    plausible_range,
    possible_codes,
    zeros_lie_apart,
)
from pipelines.drafting.profile import WORDS_IN_A_NOTE, AsNumbers, Profile
from pipelines.tables.misreads import MISREAD_SHARE
from schemas.arrays import Floats
from schemas.fields import ClinicalField, Code, normalise
from schemas.text.messages import Message, Option, Question
from schemas.text.phrases import counted, listed, quoted

# A column of up to so many whole numbers may hold codes.
MAX_CODES = 7
MAX_DECIMALS = 6
# Up to this share of a column, unreadable texts with digits are taken for slips.
MOST_SLIPS = 0.02
# Words that may give a result, whose size only the user knows. ND is "not detected" or "not done".
_A_RESULT = re.compile(
    r"n[./ ]?d|n[./]?[rq]|(not|none?)[ -]?(detect|react|quantif).*|un(detect|measur|record)able"
    r"|undetected|detected|reactive|neg(ative)?|pos(itive)?|trace|nil|none|never|absent|zero"
    r"|(ab)?normal|wnl|(very |too )?(high|low)|hi|lo|raised|elevated|tntc|b[dlq]{1,2}|bloq"
    r"|([<>≤≥]|below|above|under|over|less than|more than) ?\D.*"
)


def holds_numbers(profile: Profile, notation: ClinicalField, read: AsNumbers) -> bool:
    """Whether the column is one of numbers, whatever words stand among them."""
    variety, words = len(np.unique(read.numbers)), read.words
    many = MISREAD_SHARE * (len(read.numbers) + words.total())
    if variety <= MAX_CODES and not (notation.readings or notation.titre):
        # Beside a few numbers, "yes" and "2b" are labels like them, as any common word is.
        are_labels = any(normalise(word) in FLAG_LABELS or word[0].isdigit() for word in words)
        are_labels |= read.bounds == len(read.numbers)
        return variety > 1 and words.total() <= many and not are_labels
    notes = sum(n for word, n in words.items() if word[0].isalpha() and not profile.is_shared(word))
    return variety > 1 and notes <= many and len(words) <= max(4 * variety, MAX_CATEGORIES)


def number(
    profile: Profile,
    notation: ClinicalField,
    read: AsNumbers,
    possible: tuple[float, float] | None = None,
) -> Decision:
    """The field for a column that was `read` in a notation. `possible` is its range, if known.

    Two plain numbers and no more make a flag or a category.
    """
    decision = Decision(notation.label)
    missing, numbers = _without_codes(profile, read, decision)
    missing += _on_words(profile, read, decision)
    different = np.unique(numbers)
    is_plain = not (possible or notation.readings or len(read.numbers) > len(profile.numbers))
    if len(different) <= 2 and is_plain and not decision.questions:
        counts = Counter({normalise(x): int(np.sum(numbers == x)) for x in different.tolist()})
        two_valued = choice(profile, counts, missing)
        return replace(two_valued, remarks=decision.remarks)
    exact = (d for d in range(MAX_DECIMALS) if np.allclose(different, different.round(d), 1e-12, 0))
    decimals = next(exact, MAX_DECIMALS)
    zero_apart = 0 in different and (zeros_lie_apart(numbers) or bool(possible and possible[0] > 0))
    if zero_apart:
        decision.remarks.append(
            f"Zeros lie far from all other values ({counted(np.sum(numbers == 0), 'row')}). "
            "Real or a code, they get an effect of their own, and are accepted when scoring."
        )
        numbers = numbers[numbers != 0]
    # Dilutions double, so the highest always lie far from the rest.
    if fences := None if notation.titre or possible else plausible_range(numbers):
        outliers = int(((numbers < fences[0]) | (numbers > fences[1])).sum())
        decision.remarks.append(
            f"{counted(outliers, 'outlier')}, outside {fences[0]:.10g} to {fences[1]:.10g}, "
            "became missing. If such values are real, delete `range`, or they are refused."
        )
    if not decimals and len(different) <= MAX_CODES and not notation.titre:
        decision.remarks.append("If its few values are codes in no order, make it a category.")
    decision.remarks += _on_notation(notation, read)
    keys = {"missing": tuple(missing), "range": fences, "zero_apart": zero_apart}
    decision.field = notation.model_copy(update=keys | {"decimals": decimals})
    return decision


def _without_codes(
    profile: Profile, read: AsNumbers, decision: Decision
) -> tuple[list[Code], Floats]:
    """The codes for "not measured", and the other numbers. `decision` gains the remarks."""
    codes = [code for code in missing_codes(read.numbers) if normalise(code) not in profile.answers]
    is_coded = np.isin(read.numbers, codes)
    if codes:
        text = (
            f"Read as missing, since no other value is near: {listed(codes)} "
            f"({counted(is_coded.sum(), 'row')}). If one stands for a number, say so, as in "
        )
        decision.remarks.append(Message(text, _answer(profile, codes[0], 0), "."))
    numbers = read.numbers[~is_coded]
    if doubtful := [c for c in possible_codes(numbers) if normalise(c) not in profile.answers]:
        text = f"Kept as numbers, though surveys use them for a refusal: {listed(doubtful)}."
        answer = _answer(profile, doubtful[0], MISSING)
        decision.remarks.append(Message(text, " If this one does, say ", answer, "."))
    markers = (*profile.markers, *({"-"} & profile.unmeasured.keys()))
    if words := [marker for marker in markers if marker not in profile.answers]:
        decision.remarks.append(f"Read as missing: {quoted(words)}.")
    return [*map(as_code, profile.markers), *codes], numbers


def _answer(profile: Profile, text: object, meaning: object) -> Option:
    return Option("read_as", {f"{profile.name}:{text}": meaning})


def _may_be_result(word: str) -> bool:
    """A longer text is a note, which a question must not quote."""
    return len(word.split()) < WORDS_IN_A_NOTE and bool(_A_RESULT.fullmatch(normalise(word)))


def _on_words(profile: Profile, read: AsNumbers, decision: Decision) -> list[Code]:
    """Asks about the words that may hold a value, and returns those that the field is to ignore."""
    size = len(read.numbers) + read.words.total()
    for word in filter(_may_be_result, read.words):
        decision.questions.append(_on_a_word(profile, word, read.words[word]))
    others = Counter({w: n for w, n in read.words.items() if not _may_be_result(w)})
    with_digits = Counter({w: n for w, n in others.items() if any(map(str.isdigit, w))})
    ignored = [word for word in others if word not in with_digits and profile.is_shared(word)]
    if with_digits.total() > (MISREAD_SHARE if profile.is_input else MOST_SLIPS) * size:
        decision.questions.append(_on_unread_numbers(profile, with_digits, size))
    rows = sum(others[word] for word in ignored)
    if ignored:
        remark = f"Text is read as missing ({counted(rows, 'row')}): {quoted(ignored)}."
        decision.remarks.append(remark)
    if rare := others.total() - rows:
        remark = f"Rare text became missing ({counted(rare, 'row')}), and is refused when scoring."
        decision.remarks.append(remark)
    return list(ignored)


def _on_a_word(profile: Profile, word: str, rows: int) -> Question:
    text = (
        f"What does {word!r} mean in {profile.name!r} ({counted(rows, 'row')})? If it is a result, "
        "such as not detected, give its number, as in "
    )
    otherwise = Message(". If the test was not done, say ", _answer(profile, word, MISSING), ".")
    return Question("word", [profile.name], text, _answer(profile, word, 0), otherwise)


def _on_unread_numbers(profile: Profile, texts: Counter[str], size: int) -> Question:
    name, [(commonest, _)] = profile.name, texts.most_common(1)
    shown = commonest if profile.is_shared(commonest) else "TEXT"
    example = f", such as {shown!r}" if shown == commonest else ""
    text = (
        f"How is {name!r} to be read? In {counted(texts.total(), 'row')} it has a range, "
        f"another unit or other text with digits{example}. Give each text its number, as in "
    )
    answers = Message(_answer(profile, shown, "NUMBER"), ",")
    if texts.total() <= MISREAD_SHARE * size:
        answers = Message(answers, " accept them as missing with ", Option("keep", [name]), ",")
    otherwise = Message(" or leave the column out with ", Option("exclude", [name]), ".")
    return Question("unread_numbers", [name], text, answers, otherwise)


def _on_notation(notation: ClinicalField, read: AsNumbers) -> list[str]:
    bounds = counted(read.bounds, "row")
    found = (
        (read.bounds, f"Bounds such as <3 are read just within the bound ({bounds})."),
        (notation.unit, f"It is in {notation.unit}."),
        (notation.titre, "It is a titre: 1:80 is read as 80."),
        (notation.marked, "Marks on abnormal results are ignored: 5.9 H is read as 5.9."),
        (notation.pair, f"It is one of the two numbers in {quoted(notation.pair_columns)}."),
    )
    return [remark for applies, remark in found if applies]
