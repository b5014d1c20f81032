"""One patient's resources, gathered from searches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cached_property

from service.ehr.charts.codes import HIERARCHICAL
from service.ehr.charts.documents import Entry, decode, parse_small, plain_reference, refusal
from service.ehr.charts.resources import (
    Composition,
    Concept,
    Condition,
    Patient,
    Reference,
    Section,
)
from service.ehr.charts.searches import Coverage, Search, coverage_of
from service.ehr.charts.terminology import Terminology
from service.ehr.charts.topics import CONDITION, FAMILY, MEDICATION, PATIENT, PROCEDURE, Scope

_FURTHEST_EAST = timedelta(hours=14)
# These can be about someone else, or about no one, in a single patient's bundle.
_NOT_THE_PATIENTS_OWN = (PATIENT, "Group", "List", "Basic")
# The LOINC codes of a patient summary's sections.
_SECTIONS = {
    CONDITION: ("11450-4", "11348-0"),
    MEDICATION: ("10160-0",),
    PROCEDURE: ("47519-4",),
    FAMILY: ("10157-6",),
}
_NO_INFORMATION = ("no-problem-info", "no-medication-info", "no-procedure-info", "1287211007")
_NONE_KNOWN = (
    *("no-known-problems", "no-known-medications", "no-known-procedures"),
    *("160245001", "787481004", "787480003"),
)
_ABSENT = ("data-absent-reason", "NullFlavor", "nullFlavor")


def today() -> date:
    return datetime.now(UTC).date()


class Chart:
    """A chart as it stands on `day`. Raises `RefusedError` unless it is exactly one patient's.

    `is_whole` says that the sender vouches for it, so that what it lacks was not simply unsearched.
    """

    def __init__(
        self, searches: list[Search], terminology: Terminology, day: date, *, is_whole: bool
    ) -> None:
        self.searches, self.terminology, self.day = searches, terminology, day
        self.is_whole = is_whole
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for search in searches:
            for entry in search.entries:
                self._entries[entry.kind].append(entry)
        if not (patients := self.entries_of(PATIENT)):
            raise refusal("required", "The bundle holds no Patient: add one.")
        self.patient = patients[0].parse(Patient)
        stated = parse_small(patients[0].json)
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

    def is_within(self, days: int, moment: datetime) -> bool:
        """Whether a moment has come, and lies no more than so many days back."""
        return (self.day - moment.date()).days <= days and self.has_come(moment)

    @cached_property
    def conditions(self) -> list[Condition]:
        """Those that had begun, and have not been found untrue."""
        return [
            condition
            for entry in self.entries_of(CONDITION)
            for condition in [entry.parse(Condition)]
            if not condition.verification_status.is_among("refuted", "entered-in-error")
            and (condition.onset is None or self.has_come(condition.onset))
        ]

    @cached_property
    def procedures(self) -> list[tuple[Entry, Concept]]:
        """Each Procedure, unparsed, with its code."""
        return [(entry, entry.concept()) for entry in self.entries_of(PROCEDURE)]

    def understands(self, concept: Concept) -> bool:
        """Whether its codes alone tell what it is. Lists cover ICD and ATC by their beginnings."""
        return (
            says_none(concept)
            or any(each.system in HIERARCHICAL for each in concept.codes)
            or self.terminology.everything.holds(concept.codes)
        )

    def was_over(self, condition: Condition) -> bool:
        """Whether it had ended by the chart's day."""
        if end := condition.abatement_date_time or condition.abatement_period.end:
            return self.has_come(end)
        return condition.clinical_status.is_among("resolved", "inactive", "remission")

    def coverage(self, asked: Scope, found: Iterable[Concept] = ()) -> Coverage:
        """How much of a topic the chart holds. `found` are the codes of its entries on it."""
        searched = coverage_of(self.searches, asked)
        if searched is Coverage.INCOMPLETE:
            return searched
        if any(map(says_no_information, found)):
            return Coverage.UNKNOWN
        stated = {self._coverage_by(section) for section in self._sections_on(asked.topic)}
        if not stated and asked.topic == CONDITION and self._is_document_without_conditions:
            return Coverage.UNKNOWN
        worst = (Coverage.INCOMPLETE, Coverage.UNKNOWN, Coverage.COMPLETE)
        return next((coverage for coverage in worst if coverage in stated), searched)

    @property
    def _is_document_without_conditions(self) -> bool:
        return bool(self.entries_of("Composition")) and not self.entries_of(CONDITION)

    def _sections_on(self, topic: str | None) -> list[Section]:
        return [s for s in self._sections if s.code.is_among(*_SECTIONS.get(topic or "", ()))]

    @cached_property
    def _sections(self) -> list[Section]:
        documents = (entry.parse(Composition) for entry in self.entries_of("Composition"))
        return [section for document in documents for section in _flattened(document.section)]

    def _coverage_by(self, section: Section) -> Coverage:
        if section.empty_reason.is_among("nilknown"):
            return Coverage.COMPLETE
        if section.empty_reason.is_among("withheld"):
            return Coverage.INCOMPLETE
        if not any(each.entry for each in _flattened([section])):
            return Coverage.UNKNOWN
        is_there = all(self.find(entry) for each in _flattened([section]) for entry in each.entry)
        return Coverage.COMPLETE if is_there else Coverage.INCOMPLETE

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
        aliases = {alias for entry in self.entries_of(PATIENT) for alias in entry.aliases}
        return not all(
            self._is_the_patient(decode(subject, Reference, "A subject"), aliases)
            for subject in subjects
            if subject.startswith(b"{")
        )

    def _is_the_patient(self, subject: Reference, aliases: set[str]) -> bool:
        if subject.reference:
            return plain_reference(subject.reference) in aliases
        given = subject.identifier
        return given is None or any(
            own.value == given.value and given.system in (None, own.system)
            for own in self.patient.identifier
        )


def says_no_information(concept: Concept) -> bool:
    """Whether a code stands in for a list that is not known, or for an entry that is masked."""
    addresses = [*(c.system or "" for c in concept.coding), *(e.url for e in concept.extension)]
    is_absent = [address.endswith(_ABSENT) for address in addresses]
    return concept.is_among(*_NO_INFORMATION) or (
        any(is_absent) and all(is_absent) and concept.names <= {c.display for c in concept.coding}
    )


def says_none(concept: Concept) -> bool:
    """Whether a code states that there is nothing to list."""
    return concept.is_among(*_NONE_KNOWN)


def _flattened(sections: Iterable[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _flattened(section.section)
