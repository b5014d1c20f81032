"""The rules that decide what a column is. The first that applies gives the decision."""

import re
from collections import Counter
from dataclasses import replace

from pipelines.drafting import choices, names, standards
from pipelines.drafting.dates import counts_time, holds_dates
from pipelines.drafting.decision import Decision
from pipelines.drafting.follow_up import ends_with_the_event
from pipelines.drafting.identifiers import is_identifier
from pipelines.drafting.notation import halves_of, holds_titres, notation_of
from pipelines.drafting.numbers import MAX_CODES, holds_numbers, number
from pipelines.drafting.profile import Profile
from pipelines.drafting.target import CENSORED
from schemas.fields import normalise
from schemas.text.messages import Message, say

AN_IDENTIFIER = "It is an identifier."
_FOLLOW_UP = "It describes follow-up, which is not known at the moment of prediction."
_FORM_STATUS = {"0", "1", "2", "incomplete", "unverified", "complete"}
# A column with fewer rows to each value names patients or doctors.
FEWEST_ROWS_PER_SITE = 10
_A_SITE = re.compile(r"hospital|clinic\b|cent(er|re)\b|infirmary|klinik|^site\W?\w{1,3}$", re.I)


def judge(profile: Profile) -> list[Decision]:
    """A decision for each field that the column gives, or the one that leaves it out."""
    rule, found = _first_rule(profile)
    decisions = [Decision(profile.name, left_out=found)] if isinstance(found, str) else found
    return [replace(decision, rule=rule) for decision in decisions]


def halves(profile: Profile) -> list[Decision]:
    """The two fields of a column with two numbers to a cell, such as 120/80."""
    return [number(profile, half, profile.read_as(half)) for half in halves_of(profile)]


def _first_rule(profile: Profile) -> tuple[str, str | list[Decision]]:
    """The rule's name, with its fields or with why there are none."""
    if not profile.measured:
        return "empty", "It is empty."
    if not profile.is_input and _is_redcap_status(profile):
        return "redcap_status", "It is REDCap's own record of a form."
    if graded := choices.grades(profile):
        return "grades", [graded]
    if ticked := choices.checkbox(profile):
        return "checkbox", [ticked]
    if profile.variety == 1:
        return "constant", "It is constant."
    if found := halves(profile):
        return "pair", found
    if not profile.is_input and (guess := _guess(profile)):
        return guess
    if found := _numbers(profile):
        return "numbers", found
    if profile.variety > choices.MAX_CATEGORIES:
        why = "It mixes numbers and text." if profile.is_numeric else "It is free text."
        return "free_text", why
    counts = {k: n for k, n in profile.labels().items() if normalise(k) not in profile.markers}
    return "labels", [choices.choice(profile, Counter(counts), profile.markers)]


def _guess(profile: Profile) -> tuple[str, str | list[Decision]] | None:
    """The rules that the user overrules by calling a column an ordinary input."""
    name = profile.name
    if holds_dates(profile) and not holds_titres(profile):
        return "date", "It holds dates or times."
    if _names_sites(profile):
        return "site", "It may name the site."
    is_time = profile.variety > 3 and names.suggests_follow_up_time(name)
    if is_time and not counts_time(profile) and (found := _numbers(profile, _FOLLOW_UP)):
        return "follow_up", found
    if profile.variety <= MAX_CODES and _marks_the_censored(profile):
        return "follow_up", _FOLLOW_UP
    if is_identifier(profile):
        return "identifier", AN_IDENTIFIER
    if counts_time(profile):
        otherwise = say("If they are not", "keep", [name])
        return "day_number", Message("Its numbers look like dates.", otherwise)
    behaves_so = ends_with_the_event(profile) and not standards.named_standards(name)
    if behaves_so and (found := _numbers(profile, _FOLLOW_UP)):
        return "time_to_event", found
    return None


def _numbers(profile: Profile, left_out: str = "") -> list[Decision]:
    """Numbers in any notation, among which a few words may stand."""
    notation = notation_of(profile)
    read = profile.read_as(notation)
    if profile.file_codes or not holds_numbers(profile, notation, read):
        return []
    decision = number(profile, notation, read)
    return [replace(decision, left_out=left_out or decision.left_out)]


def _is_redcap_status(profile: Profile) -> bool:
    """REDCap's own record of an event, or of how far a form was filled in."""
    name = normalise(profile.name)
    if name == "complete?" or name.endswith("_complete"):
        tokens = set(profile.tokens)
        return tokens <= {"", *_FORM_STATUS} and not tokens.isdisjoint(("2", "complete"))
    return name.startswith(("redcap_event", "redcap_repeat")) or name == "event name"


def _names_sites(profile: Profile) -> bool:
    """A few hospitals, by the column's name or by labels such as "North Hospital"."""
    words = profile.words
    if profile.measured < FEWEST_ROWS_PER_SITE * profile.variety:
        return False
    by_labels = len(words) > 1 and all(map(_A_SITE.search, words))
    is_yes_or_no = not choices.FLAG_LABELS.keys().isdisjoint(map(normalise, words))
    return by_labels or (names.suggests_site(profile.name) and not is_yes_or_no)


def _marks_the_censored(profile: Profile) -> bool:
    words = map(normalise, profile.words)
    return names.suggests_censoring(profile.name) or any(map(CENSORED.fullmatch, words))
