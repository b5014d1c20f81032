"""One patient's resources, gathered from searches."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, wraps
from typing import Any, TypeVar, TypeVarTuple, cast

from msgspec.structs import replace

from schemas.derived import age_on
from schemas.errors import RefusedError
from scoring.charts.codes import HIERARCHICAL
from scoring.charts.documents import (
    Entry,
    concept_in,
    decode,
    parse_small,
    plain_reference,
    refusal,
)
from scoring.charts.resources import (
    Concept,
    Condition,
    Instant,
    Observation,
    Patient,
    Procedure,
    Reference,
    instant_of,
)
from scoring.charts.searches import FhirSearch
from scoring.charts.terminology import Terminology
from scoring.charts.topics import CONDITION, PATIENT, PROCEDURE

Asked = TypeVarTuple("Asked")
Read = TypeVar("Read")

_FURTHEST_EAST = timedelta(hours=14)
# These can be about someone else, or about no one, in a single patient's bundle.
_NOT_THE_PATIENTS_OWN = (PATIENT, "Group", "List", "Basic")
NO_INFORMATION = ("no-problem-info", "no-medication-info", "no-procedure-info", "1287211007")
_NONE_KNOWN = (
    *("no-known-problems", "no-known-medications", "no-known-procedures"),
    *("160245001", "787481004", "787480003"),
)
_MOST_KEPT = 100
_UNTRUE = ("refuted", "entered-in-error")


def today() -> date:
    return datetime.now(UTC).date()


class Chart:
    """A chart as it stands on `day`. Raises `RefusedError` unless it is exactly one patient's.

    `is_whole` says that the sender vouches for it, so that what it lacks was not simply unsearched.
    On a past day only dates show what was so, since an entry's status is today's.
    """

    def __init__(
        self, searches: list[FhirSearch], terminology: Terminology, day: date, *, is_whole: bool
    ) -> None:
        self.searches, self.terminology, self.day = searches, terminology, day
        self.is_whole = is_whole
        # A caller's today can be a day from UTC's.
        self.is_past = (today() - day).days > 1
        self._observations: dict[int, Observation] = {}
        self.readings: dict[object, Any] = {}
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for search in searches:
            for entry in search.entries:
                self._entries[entry.kind].append(entry)
        if not (patients := self.entries_of(PATIENT)):
            raise refusal("required", "The bundle holds no Patient: add one.")
        self.patient = patients[0].parse(Patient)
        self._patients_aliases = {alias for entry in patients for alias in entry.aliases}
        stated = parse_small(patients[0].json) if patients[1:] else None
        if any(parse_small(other.json) != stated for other in patients[1:]) or self._has_others():
            raise refusal("several_patients", "It holds more than one patient's data: send one's.")

    def entries_of(self, *kinds: str) -> list[Entry]:
        """The resources of these types, unparsed."""
        return [entry for kind in kinds for entry in self._entries.get(kind, ())]

    def has_come(self, moment: datetime) -> bool:
        """East of Greenwich, this morning's entry can bear a date that UTC has not reached."""
        if moment.date() <= self.day:
            return True
        return self.day == today() and moment <= datetime.now(UTC) + _FURTHEST_EAST

    def had_happened(self, moment: Instant | None) -> bool | None:
        """None on a past day, if there is no date, or only the year or month of that day."""
        if moment and not self.has_come(moment):
            return False
        return True if not self.is_past or (moment and moment.last_day <= self.day) else None

    def is_within(self, days: int, moment: datetime) -> bool:
        """Whether a moment lies no more than so many days back."""
        return (self.day - moment.date()).days <= days

    @cached_property
    def born(self) -> date | None:
        """A partial date counts from its middle."""
        stated = self.patient.birth_date or ""
        with suppress(ValueError):
            return instant_of(stated + {4: "-07-01", 7: "-15"}.get(len(stated), "")).date()
        return None

    @cached_property
    def death(self) -> Instant | None:
        """Its date, if the Patient has a valid one."""
        with suppress(ValueError):
            return instant_of(self.patient.deceased_date_time or "")
        return None

    @property
    def was_dead(self) -> bool | None:
        """None for a death that may have come before or after a past day."""
        if not (self.patient.deceased_boolean or self.patient.deceased_date_time):
            return False
        return self.had_happened(self.death) if self.is_past else True

    def observation(self, entry: Entry) -> Observation:
        """Parsed once, however many fields read it, unless there are so many as to fill memory."""
        observation = self._observations.get(id(entry)) or entry.parse(Observation)
        if len(self._observations) < _MOST_KEPT:
            self._observations[id(entry)] = observation
        return observation

    def is_about_the_patient(self, observation: Observation) -> bool:
        """False if its focus is someone or something else, or its meaning is modified."""
        return not observation.modifier_extension and all(
            plain_reference(each.reference or "") in self._patients_aliases
            for each in observation.focus
        )

    @cached_property
    def conditions_ever(self) -> list[Condition]:
        """Those of any date that have not been found untrue. No input may rest on these."""
        parsed = (entry.parse(Condition) for entry in self.entries_of(CONDITION))
        return [c for c in parsed if not c.verification_status.is_among(*_UNTRUE)]

    @cached_property
    def conditions(self) -> list[Condition]:
        """Those that had begun. One that only may have is unsure."""
        return [
            condition if had_begun else replace(condition, may_be_later=True)
            for condition in self.conditions_ever
            if (had_begun := self.had_begun(condition)) is not False
        ]

    @cached_property
    def current_conditions(self) -> list[Condition]:
        """Those that had begun, and had not ended."""
        return [condition for condition in self.conditions if not self._was_over(condition)]

    def had_begun(self, condition: Condition) -> bool | None:
        """By its onset, or else by when it was recorded. None if these do not tell."""
        if not self.is_past:
            return condition.onset is None or self.has_come(condition.onset)
        by_onset, age = self.had_happened(condition.onset), condition.onset_age.years
        if not condition.onset and age is not None and self.born:
            reached = age_on(self.day, self.born)
            by_onset = None if int(age) == reached else age < reached
        if by_onset is not None:
            return by_onset
        return self.had_happened(condition.end) or self.had_happened(condition.recorded_date)

    @cached_property
    def procedures(self) -> list[tuple[Entry, Concept]]:
        """Each Procedure, unparsed, with its code. For a past day, the later ones are left out."""
        return [
            (entry, concept_in(entry.json, PROCEDURE))
            for entry in self.entries_of(PROCEDURE)
            if not (self.is_past and self._is_later(entry))
        ]

    def _is_later(self, procedure: Entry) -> bool:
        # A fault in one that no field reads is harmless.
        with suppress(RefusedError):
            return self.had_happened(procedure.parse(Procedure).time) is False
        return False

    def understands(self, concept: Concept) -> bool:
        """Whether its codes alone tell what it is. Lists cover a classification whole."""
        return (
            concept.is_among(*_NONE_KNOWN, *NO_INFORMATION)
            or any(each.system in HIERARCHICAL for each in concept.codes)
            or concept.is_in(self.terminology.everything)
        )

    def has_known_system(self, concept: Concept) -> bool:
        """Whether it has a code of a system for which there are lists."""
        systems = (each.system for each in concept.codes)
        return not self.terminology.systems.isdisjoint(systems) or self.understands(concept)

    def _was_over(self, condition: Condition) -> bool:
        if condition.end:
            return self.has_come(condition.end)
        is_over = condition.clinical_status.is_among("resolved", "inactive", "remission")
        return is_over and not self.is_past

    @cached_property
    def foreign_conditions(self) -> list[Concept]:
        """The codes of those that have none of a known system."""
        return [each.code for each in self.conditions if not self.has_known_system(each.code)]

    @cached_property
    def unread_conditions(self) -> list[Concept]:
        return [each.code for each in self.conditions if not self.can_read(each.code)]

    def can_read(self, concept: Concept) -> bool:
        return concept.is_named or self.understands(concept)

    def find(self, reference: Reference) -> Entry | None:
        """The resource that a reference points to, if the chart holds it."""
        target = reference.reference
        return self._by_alias.get(plain_reference(target)) if target else None

    @cached_property
    def _by_alias(self) -> dict[str, Entry]:
        entries = self.entries_of(*self._entries)
        return {alias: entry for entry in entries for alias in entry.aliases}

    def _has_others(self) -> bool:
        kinds = self._entries.keys() - _NOT_THE_PATIENTS_OWN
        subjects = {bytes(each.subject or each.patient) for each in self.entries_of(*kinds)}
        return not all(
            self._is_the_patient(decode(subject, Reference, "A subject"))
            for subject in subjects
            if subject.startswith(b"{")
        )

    def _is_the_patient(self, subject: Reference) -> bool:
        if subject.reference:
            return plain_reference(subject.reference) in self._patients_aliases
        given = subject.identifier
        return given is None or any(
            own.value == given.value and given.system in (None, own.system)
            for own in self.patient.identifier
        )


def read_once(read: Callable[[Chart, *Asked], Read]) -> Callable[[Chart, *Asked], Read]:
    """Keeps a function's results with the chart, for as long as that lives."""

    @wraps(read)
    def kept(chart: Chart, *args: *Asked) -> Read:
        if (key := (read, args)) not in chart.readings:
            chart.readings[key] = read(chart, *args)
        return cast(Read, chart.readings[key])

    return kept
