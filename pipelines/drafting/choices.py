"""Drafts flags and categories."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

from pipelines.drafting import names
from pipelines.drafting.decision import Decision, as_code
from pipelines.drafting.profile import Profile
from pipelines.tables.misreads import MISREAD_SHARE
from schemas.fields import FLAG_CODES, ClinicalField, Code, index_tokens, normalise
from schemas.text.phrases import counted, quoted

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
_NEGATIVE = re.compile(
    r"\(?[-\u2013\u2014]\)?|neg(ative)?|nil|none|no?|false|absent|normal|unchecked|0"
)
_TICKS = frozenset(("x", "1", "y", "yes", "true", "checked", "+", "✓", "✔", "√", "☑", "☒"))
_TRACE = re.compile(r"\(?(trace|tr|±|\+/?-|-/?\+)\)?")
_PLUSES = re.compile(r"\(?(?:(\++)|([1-5]) ?\+|\+ ?([1-5]))\)?")
_CODE = re.compile(r"\d\d?")
# A dash this common among a few labels, none of which is negative, is a label too.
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


def checkbox(profile: Profile) -> Decision | None:
    """A flag, if the column holds only ticks, or only one word, and is otherwise blank."""
    # Beside empty cells, NA means unknown. Without any, it is how R writes a blank.
    blanks = {"", "-"} & profile.unmeasured.keys() or {"na", "."} & profile.unmeasured.keys()
    if not blanks or not 0 < profile.variety <= len(_TICKS):
        return None
    ticks = list(profile.labels())
    is_one_word = len(ticks) == len(profile.words) == 1 and profile.is_shared(ticks[0])
    are_ticks = _TICKS.issuperset(map(normalise, ticks))
    if not (are_ticks or is_one_word) or _NEGATIVE.fullmatch(normalise(ticks[0])):
        return None
    own = tuple(tick for tick in ticks if normalise(tick) not in FLAG_LABELS)
    codes = {"no": tuple(sorted({"", *blanks})), "yes": own}
    field = ClinicalField(
        type="flag", label=profile.name, missing=profile.markers, categories=codes
    )
    remark = f"It is {quoted(ticks)} or blank, so a blank means no. A request sends true or false."
    return Decision(profile.name, field, remarks=[remark])


def grades(profile: Profile) -> Decision | None:
    """A category in rising order, if the column holds a test's grades, such as -, trace and 1+."""
    if profile.variety > MAX_GRADES or not (_has_grades(profile) or _dash_is_lowest(profile)):
        return None
    counts = profile.labels()
    labels = [label for label in counts if _grade(label) <= MAX_GRADES or profile.is_shared(label)]
    labels += ["-"] if profile.unmeasured["-"] and "-" not in profile.answers else []
    if len(labels) < 2:
        return None
    decision = _category(profile, sorted(labels, key=_grade), counts, profile.markers)
    if "-" in labels:
        decision.remarks.append(
            "A dash is read as a negative result, and an empty cell as missing."
        )
    return decision


def _has_grades(profile: Profile) -> bool:
    texts = map(normalise, profile.distinct.texts.to_pylist())
    has_signs = any(_PLUSES.fullmatch(text) or _TRACE.fullmatch(text) for text in texts)
    return has_signs and all(number in range(6) for number in profile.different.tolist())


def _dash_is_lowest(profile: Profile) -> bool:
    """Whether dashes stand where nothing else says "negative", beside a positive or in bulk."""
    tokens, dashes = set(map(normalise, profile.labels())), profile.unmeasured["-"]
    is_common = (
        len(tokens) > 1 and not tokens <= _TICKS and dashes > COMMON_DASH * len(profile.cells)
    )
    is_likely = is_common or not tokens.isdisjoint(("pos", "positive"))
    return bool(dashes) and is_likely and not any(map(_NEGATIVE.fullmatch, tokens))


def choice(profile: Profile, counts: Counter[str], missing: Sequence[Code]) -> Decision:
    """A flag or a category of the labels in `counts`, unless they are free text or constant."""
    name = profile.name
    labels = [x for x in counts if profile.is_shared(x) or profile.file_codes or _CODE.fullmatch(x)]
    meanings = {label: FLAG_LABELS.get(normalise(label)) for label in counts}
    shared = {meanings[label] for label in labels}
    # The table does not say which sex a 1 stands for, so 0 and 1 are not read as no and yes.
    is_yes_or_no = None not in shared and not names.suggests_sex(name)
    if is_yes_or_no and {"no", "yes"} <= set(meanings.values()):
        return _flag(profile, {k: v for k, v in meanings.items() if v}, counts, missing)
    strays = counts.total() - sum(counts[label] for label in labels)
    if strays > MISREAD_SHARE * counts.total() or max(map(len, counts)) > MAX_LABEL_LENGTH:
        return Decision(name, left_out="It is free text.")
    if len(labels) < 2 or (is_yes_or_no and len(shared) == 1):
        return Decision(name, left_out="It is constant, or all but constant.")
    return _category(profile, labels, counts, missing)


def _flag(
    profile: Profile, meanings: dict[str, str], counts: Counter[str], missing: Sequence[Code]
) -> Decision:
    codes = {
        meaning: (as_code(code),)
        for label, meaning in meanings.items()
        if (code := profile.file_codes.get(normalise(label))) and FLAG_LABELS.get(code) != meaning
    }
    field = ClinicalField(type="flag", label=profile.name, missing=tuple(missing), categories=codes)
    return Decision(profile.name, field, remarks=on_rare_labels(counts, meanings))


def _category(
    profile: Profile, labels: Sequence[str], counts: Counter[str], missing: Sequence[Code]
) -> Decision:
    codes = {label: profile.file_codes.get(normalise(label)) for label in labels}
    categories = {label: (as_code(code),) if code else () for label, code in codes.items()}
    field = ClinicalField(
        type="category", label=profile.name, missing=tuple(missing), categories=categories
    )
    return Decision(profile.name, field, remarks=on_rare_labels(counts, labels))


def on_rare_labels(counts: Counter[str], kept: Collection[str]) -> list[str]:
    rows = sum(count for label, count in counts.items() if label not in kept)
    remark = (
        f"Very rare labels became missing ({counted(rows, 'row')}), and are refused when scoring "
        "unless you add them."
    )
    return [remark] if rows else []


def _grade(label: str) -> float:
    """Where a label stands among grades. Any other word comes last."""
    token = normalise(label)
    if pluses := _PLUSES.fullmatch(token):
        return len(pluses[1]) if pluses[1] else int(pluses[2] or pluses[3])
    if _NEGATIVE.fullmatch(token):
        return 0
    return 0.5 if _TRACE.fullmatch(token) else int(token) if token.isdecimal() else math.inf
