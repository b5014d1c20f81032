"""What a search was for, told from its address, its prefetch key or its server's notices."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs

from scoring.charts.documents import Entry
from scoring.charts.resources import Issue, OperationOutcome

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
# Nor does a search show that anything is absent, unless its parameters only name the patient,
# shape the reply or turn its pages.
_HARMLESS_PARAMETER = re.compile(
    r"(patient|subject)([.:].+)?|_(rev)?include(:.+)?|_(count|sort|format|pretty|total|bundletype)"
    r"|[_-]*(get)?page.*|[_-]*(offset|skip|cursor)|ct|start|sessionid|searchid",
    re.IGNORECASE,
)
# These are harmless too, if the value is among those that they ask for.
_HARMLESS_WITH = {
    (CONDITION, "category"): "problem-list-item",
    (PROCEDURE, "status"): "completed",
    (MEDICATION, "status"): "active",
    (MEDICATION, "intent"): "order",
}
BEYOND_ORDERS = re.compile("statement|dispens|administ", re.IGNORECASE)

# An OperationOutcome says that something was left out by an issue's code, or in words.
_LEFT_OUT_CODES = {
    *("incomplete", "timeout", "too-costly", "throttled", "transient", "exception", "lock-error"),
    *("suppressed", "forbidden", "security", "login", "expired", "no-store"),
}
_LEFT_OUT_WORDS = re.compile(
    "not authori[sz]ed|truncated|incomplete|withheld|redacted|removed|timed out|break.the.glass",
    re.IGNORECASE,
)
# Epic withholds each kind of entry apart, as in "not authorized for Condition - Genomics".
_WITHHELD_TYPE = re.compile(r"not authori[sz]ed for (\w+)", re.IGNORECASE)
_READ_TOPICS = {CONDITION, OBSERVATION, PROCEDURE, MEDICATION, FAMILY}
_UNREAD_TYPES = {
    *("AllergyIntolerance", "CarePlan", "CareTeam", "Device", "DiagnosticReport"),
    *("DocumentReference", "Goal", "Immunization", "ServiceRequest"),
}
_UNREAD_KINDS = re.compile(
    "dental|genomic|infection|reason for visit|care plan|radiotherapy|sdoh", re.IGNORECASE
)
_READ_KINDS = re.compile(
    "(?<!care plan )problem|concern|history|diagnos|surg|labs|vital|social", re.IGNORECASE
)


class Scope(NamedTuple):
    """What a search asked for, as far as can be told."""

    topic: str | None = None
    # The bare codes to which it was limited.
    codes: frozenset[str] = frozenset()
    # It covers only a part of its topic, so that it cannot show that something is absent.
    is_narrow: bool = False
    # It is for medicines other than orders, which are all that corisk can ask for itself.
    is_beyond_orders: bool = False


def topic_of(resource_type: str) -> str:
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
    is_narrow = topic == CONDITION and bool(_NARROW_KEY.search(words))
    return Scope(topic, frozenset(), is_narrow, bool(BEYOND_ORDERS.search(words)))


def scope_of_url(url: str) -> Scope:
    """What a search's address says. A server's own paging address often says nothing."""
    path, _, query = url[:10_000].partition("?")
    kind = path.removesuffix("/_search").rpartition("/")[2]
    if not re.fullmatch("([A-Z][a-z]+)+", kind):
        return Scope()
    topic, asked = topic_of(kind), parse_qs(query)
    is_narrow = topic != OBSERVATION and not all(
        _HARMLESS_PARAMETER.fullmatch(name) or _HARMLESS_WITH.get((topic, name)) in _bare(value)
        for name, values in asked.items()
        for value in values
    )
    codes = _bare(",".join(asked.get("code", ())))
    return Scope(topic, codes, is_narrow, bool(BEYOND_ORDERS.search(kind)))


def _bare(tokens: str) -> frozenset[str]:
    return frozenset(token.rpartition("|")[2] for token in tokens.split(",") if token)


def topics_lost_by(outcome: Entry) -> list[str]:
    """The topics of which an OperationOutcome says that something was left out."""
    issues = outcome.parse(OperationOutcome).issue
    return list(filter(None, map(_topic_lost_by, issues))) if issues else [ANY]


def _topic_lost_by(issue: Issue) -> str | None:
    text = " ".join([issue.diagnostics, *issue.details.names])
    if issue.severity not in ("information", "warning"):
        return ANY
    if not (issue.code in _LEFT_OUT_CODES or _LEFT_OUT_WORDS.search(text)):
        return None
    types = {topic_of(name) for name in _WITHHELD_TYPE.findall(text) if name[0].isupper()}
    if types and types <= _UNREAD_TYPES:
        return None
    # Observations come in dozens of kinds, of which only three are read.
    is_observation_kind = types == {OBSERVATION} and f"{OBSERVATION} - " in text
    if (is_observation_kind or _UNREAD_KINDS.search(text)) and not _READ_KINDS.search(text):
        return None
    return types.pop() if len(types) == 1 and types <= _READ_TOPICS else ANY
