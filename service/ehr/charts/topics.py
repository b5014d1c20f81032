"""What a search was for, told from its address, its prefetch key or its server's notices."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs

from service.ehr.charts.resources import Issue

# A topic is a resource type, except that all the types about medicines are one topic.
CONDITION, OBSERVATION, PROCEDURE = "Condition", "Observation", "Procedure"
MEDICATION, FAMILY, PATIENT = "Medication", "FamilyMemberHistory", "Patient"
# For a failure that could be of any search.
ANY = "*"

# A site names its prefetch keys by hand. The first pattern to begin a word of the key decides.
_KEY_WORDS = (
    (FAMILY, "family|fmh"),
    (CONDITION, "cond|problem|diagnos[ei]s|dx|disease|comorbid|concern"),
    (PROCEDURE, "proc|surg"),
    (MEDICATION, r"meds?\b|medicat|medicine|drug|rx|prescri"),
    (OBSERVATION, r"loinc|obs|labs?\b|laborator|vital|result|social|smok|tobacco|height|weight"),
    (OBSERVATION, r"bmi|bp\b|(blood )?pressure|systolic|chol|lipid|hdl|ldl|(hb)?a1c|egfr|creat"),
    (CONDITION, "histor"),
    (PATIENT, "patient$"),
    ("Other", "allerg|immuni|vaccin|encounters?$|user|practitioner|coverage|appointment|goal"),
)
# Such a search of Conditions says nothing about the problem list.
_NARROW_KEY = re.compile("encounter|visit|concern|dental|histor")

_NOT_ALL_THERE = {
    *("incomplete", "timeout", "too-costly", "throttled", "transient", "exception", "lock-error"),
    *("suppressed", "forbidden", "security", "login", "expired"),
}
_WITHHELD = re.compile(r"not authori[sz]ed(?: for (\w+))?", re.IGNORECASE)
# Epic withholds each kind of entry apart. These kinds hold nothing that is read here.
_HARMLESS = re.compile("dental|genomic|infection|reason for visit|care plan", re.IGNORECASE)
_HARMFUL = re.compile("problem list|medical history|diagnos|labs|vital|social", re.IGNORECASE)


class Scope(NamedTuple):
    """What a search asked for, as far as can be told."""

    topic: str | None = None
    # The bare codes to which it was limited.
    codes: frozenset[str] = frozenset()
    # It covers only a part of its topic, so that it cannot show that something is absent.
    is_narrow: bool = False


def topic_of(resource_type: str) -> str:
    """The topic to which a type of resource belongs."""
    return MEDICATION if resource_type.startswith(MEDICATION) else resource_type


def scope_of_key(key: str) -> Scope:
    """What a prefetch key's name says.

    >>> scope_of_key("encounterDx").topic, scope_of_key("loinc-2093-3").codes
    ('Condition', frozenset({'2093-3'}))
    """
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", key[:100]).lower()
    topic = next((topic for topic, form in _KEY_WORDS if re.search(rf"\b({form})", words)), None)
    if code := re.fullmatch(r"(?:loinc|snomed)-([0-9-]+)", key):
        return Scope(OBSERVATION, frozenset({code[1]}))
    return Scope(topic, is_narrow=topic == CONDITION and bool(_NARROW_KEY.search(words)))


def scope_of_url(url: str) -> Scope:
    """What a search's address says. A server's own paging address often says nothing."""
    path, _, query = url[:10_000].partition("?")
    kind = path.removesuffix("/_search").rpartition("/")[2]
    if not re.fullmatch("([A-Z][a-z]+)+", kind):
        return Scope()
    asked = {name: ",".join(values) for name, values in parse_qs(query).items()}
    codes = frozenset(code.rpartition("|")[2] for code in asked.get("code", "").split(",") if code)
    is_narrow = bool(codes) or "problem-list-item" not in asked.get("category", "problem-list-item")
    return Scope(topic_of(kind), codes, kind == CONDITION and is_narrow)


def topic_lost_by(issue: Issue) -> str | None:
    """The topic of which a notice says that something was left out: None if nothing was."""
    text = " ".join([issue.diagnostics, *issue.details.names])
    withheld = _WITHHELD.search(text)
    if issue.severity not in ("information", "warning"):
        return ANY
    if not (withheld or issue.code in _NOT_ALL_THERE):
        return None
    named = topic_of(withheld[1] or "") if withheld else ""
    # Observations come in dozens of kinds, of which only three are read.
    is_minor = _HARMLESS.search(text) or (named == OBSERVATION and f"{OBSERVATION} - " in text)
    if is_minor and not _HARMFUL.search(text):
        return None
    return named if named in (CONDITION, OBSERVATION, PROCEDURE, MEDICATION, FAMILY) else ANY
