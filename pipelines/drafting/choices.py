"""Drafts flags and categories."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from pipelines.drafting import names
from pipelines.drafting.profile import Profile
from pipelines.drafting.verdict import Verdict, as_code
from pipelines.tables.misreads import MISREAD_SHARE
from pipelines.tables.phrases import counted
from schemas.fields import FLAG_CODES, ClinicalField, Code, index_tokens, normalise

MAX_CATEGORIES = 50
MAX_LABEL_LENGTH = 80
MAX_GRADES = 12
FLAG_LABELS = index_tokens(FLAG_CODES)
_OPPOSITES = {
    "yes": "no",
    "positive": "negative",
    "pos": "neg",
    "present": "absent",
    "presence": "absence",
    "checked": "unchecked",
    "+": "-",
}
_NEGATIVE = re.compile(r"\(?[-\u2013\u2014]\)?|neg(ative)?|nil|none|no|absent|normal|0")
_TRACE = re.compile(r"\(?(trace|tr|±|\+/?-|-/?\+)\)?")
_PLUSES = re.compile(r"\(?(?:(\++)|([1-5]) ?\+|\+ ?([1-5]))\)?")
# A dash this common among the grades 1 to 4 is the grade below them.
COMMON_DASH = 0.3


def denied_by_the_other(tokens: Collection[str]) -> str | None:
    """Of two tokens, the one that the other denies, as "notckd" denies "ckd"."""
    for one in tokens if len(tokens) == 2 else ():
        [other] = set(tokens) - {one}
        if _OPPOSITES.get(one) == other or re.fullmatch(
            rf"(no|not|non)[ _-]?{re.escape(one)}", other
        ):
            return one
    return None


def checkbox(profile: Profile) -> Verdict | None:
    """A flag, if the column holds one word or a 1, and is otherwise blank."""
    if profile.variety != 1 or not profile.unmeasured:
        return None
    [tick] = profile.labels()
    token = normalise(tick)
    is_tick = token == "1" or (bool(profile.words) and not _NEGATIVE.fullmatch(token))
    if (
        not is_tick
        or FLAG_LABELS.get(token) == "no"
        or token == "unchecked"
        or not profile.is_shared(tick)
    ):
        return None
    # A file that has empty cells keeps NA for what is unknown. R writes NA for both.
    blanks = {"", "-"} & profile.unmeasured.keys() or {"na", "."} & profile.unmeasured.keys()
    if not blanks:
        return None
    codes = {"no": tuple(sorted({"", *blanks})), "yes": () if token in FLAG_LABELS else (tick,)}
    field = ClinicalField(
        type="flag", label=profile.name, missing=profile.markers, categories=codes
    )
    remark = f"It is {tick!r} or blank, so a blank is read as no. A request sends true or false."
    return Verdict(profile.name, field, remarks=[remark])


def grades(profile: Profile) -> Verdict | None:
    """A category in rising order, if the column holds a test's grades, such as -, trace and 1+."""
    if profile.variety > MAX_GRADES or any(x not in range(6) for x in profile.different.tolist()):
        return None
    words, dashes = list(map(normalise, profile.words)), profile.unmeasured["-"]
    is_graded = any(_PLUSES.fullmatch(word) or _TRACE.fullmatch(word) for word in words)
    dash_is_lowest = not any(_NEGATIVE.fullmatch(normalise(x)) for x in profile.labels()) and (
        {"pos", "positive"} & set(words)
        or (not words and dashes > COMMON_DASH * len(profile.cells))
    )
    if not is_graded and not (dashes and dash_is_lowest):
        return None
    found = [x for x in profile.labels() if _grade(x) is not None or profile.is_shared(x)]
    found += ["-"] if dashes and "-" not in profile.answers else []
    if len(found) < 2:
        return None
    labels = sorted(
        found, key=lambda label: MAX_GRADES if _grade(label) is None else _grade(label) or 0
    )
    verdict = _category(profile, labels, profile.labels(), profile.markers)
    if "-" in labels:
        verdict.remarks.append("A dash is read as a negative test, and an empty cell as missing.")
    return verdict


def choice(profile: Profile, counts: Counter[str], missing: Sequence[Code]) -> Verdict:
    """A flag or a category of the labels in `counts`, unless they are free text or constant."""
    name = profile.name
    labels = [
        x for x in counts if profile.is_shared(x) or profile.file_codes or x not in profile.words
    ]
    meanings = {label: FLAG_LABELS.get(normalise(label)) for label in counts}
    shared = {meanings[label] for label in labels}
    # Which sex a 1 stands for is not in the table, so its codes stay codes.
    is_yes_or_no = None not in shared and not names.suggests_sex(name)
    if is_yes_or_no and {"no", "yes"} <= set(meanings.values()):
        return _flag(profile, {k: v for k, v in meanings.items() if v}, counts, missing)
    strays = counts.total() - sum(counts[label] for label in labels)
    if strays > MISREAD_SHARE * counts.total() or max(map(len, counts)) > MAX_LABEL_LENGTH:
        return Verdict(name, left_out="It is free text.")
    if len(labels) < 2 or (is_yes_or_no and len(shared) == 1):
        return Verdict(name, left_out="It is constant, or all but constant.")
    return _category(profile, labels, counts, missing)


def _flag(
    profile: Profile, meanings: dict[str, str], counts: Counter[str], missing: Sequence[Code]
) -> Verdict:
    codes = {
        meaning: (as_code(code),)
        for label, meaning in meanings.items()
        if (code := profile.file_codes.get(normalise(label))) and FLAG_LABELS.get(code) != meaning
    }
    field = ClinicalField(type="flag", label=profile.name, missing=tuple(missing), categories=codes)
    return Verdict(profile.name, field, remarks=_on_rare_labels(counts, meanings))


def _category(
    profile: Profile, labels: Sequence[str], counts: Counter[str], missing: Sequence[Code]
) -> Verdict:
    codes = {label: profile.file_codes.get(normalise(label)) for label in labels}
    categories = {label: (as_code(code),) if code else () for label, code in codes.items()}
    field = ClinicalField(
        type="category", label=profile.name, missing=tuple(missing), categories=categories
    )
    remarks = _on_rare_labels(counts, labels)
    initials = {normalise(label)[:1] for label in labels if len(label) > 1 and label.isalpha()}
    if not initials.isdisjoint(map(normalise, labels)):
        remarks.append('If two labels mean the same, join them, as in `categories.Male = ["M"]`.')
    return Verdict(profile.name, field, remarks=remarks)


def _on_rare_labels(counts: Counter[str], kept: Collection[str]) -> list[str]:
    rows = sum(count for label, count in counts.items() if label not in kept)
    remark = (
        f"Very rare labels became missing ({counted(rows, 'row')}), and are refused when scoring "
        "unless you add them."
    )
    return [remark] if rows else []


def _grade(label: str) -> float | None:
    token = normalise(label)
    if pluses := _PLUSES.fullmatch(token):
        return len(pluses[1]) if pluses[1] else int(pluses[2] or pluses[3])
    if _NEGATIVE.fullmatch(token):
        return 0
    return 0.5 if _TRACE.fullmatch(token) else int(token) if token.isdecimal() else None
