"""Whether what a chart does not hold can be taken to be absent."""

from collections.abc import Iterable

from scoring.charts.chart import NO_INFORMATION, Chart, read_once
from scoring.charts.readers.values import UnreadableError, UnretrievedError
from scoring.charts.resources import Concept, Section
from scoring.charts.searches import Coverage, coverage_of
from scoring.charts.topics import CONDITION, FAMILY, MEDICATION, PROCEDURE, Scope

# The LOINC codes of a patient summary's sections.
_SECTIONS: dict[str | None, tuple[str, ...]] = {
    CONDITION: ("11450-4", "11348-0"),
    MEDICATION: ("10160-0",),
    PROCEDURE: ("47519-4",),
    FAMILY: ("10157-6",),
}
# A summary must have these, so one that lacks them has said nothing, and not "none".
_REQUIRED_IN_A_SUMMARY = (CONDITION, MEDICATION)
_ATTACHMENTS = ("DocumentReference", "Binary")
_WORST_FIRST = (Coverage.INCOMPLETE, Coverage.UNREADABLE, Coverage.UNKNOWN, Coverage.COMPLETE)


def require_whole(chart: Chart, coverage: Coverage, what: str) -> None:
    """Raises `UnreadableError` unless the coverage lets an absence count as a "no"."""
    if coverage is Coverage.UNKNOWN:
        raise UnreadableError(f"The chart has no information about the patient's {what}.")
    if coverage is Coverage.UNREADABLE:
        fault = f"Some of the patient's {what} are masked, or are given only as prose."
        raise UnreadableError(fault)
    if coverage is Coverage.INCOMPLETE or (coverage is Coverage.UNSEARCHED and not chart.is_whole):
        raise UnretrievedError(f"The patient's {what} were not all supplied.")


def require_conditions(chart: Chart) -> None:
    require_whole(chart, _of_conditions(chart), "Conditions")


@read_once
def _of_conditions(chart: Chart) -> Coverage:
    return coverage_in(chart, Scope(CONDITION), (each.code for each in chart.conditions))


def coverage_in(chart: Chart, asked: Scope, found: Iterable[Concept] = ()) -> Coverage:
    """By its searches, and by what it says itself. `found` are its entries' codes on the topic."""
    searched, topic = coverage_of(chart.searches, asked), asked.topic
    if searched is Coverage.INCOMPLETE:
        return searched
    sections = (each for each in _sections(chart) if each.code.is_among(*_SECTIONS.get(topic, ())))
    stated = {_of_section(chart, each) for each in sections}
    is_required = topic in _REQUIRED_IN_A_SUMMARY and chart.entries_of("Composition")
    if is_required and not (stated or any(each.holds(topic) for each in chart.searches)):
        stated.add(Coverage.UNKNOWN)
    for concept in found:
        if concept.is_masked:
            stated.add(Coverage.UNREADABLE)
        elif concept.is_among(*NO_INFORMATION):
            stated.add(Coverage.UNKNOWN)
    return min(stated, key=_WORST_FIRST.index, default=searched)


@read_once
def _sections(chart: Chart) -> list[Section]:
    """A summary's sections. A List that is empty for a reason says what an empty one does."""
    lists = (entry.parse(Section) for entry in chart.entries_of("List"))
    documents = (entry.parse(Section) for entry in chart.entries_of("Composition"))
    sections = [part for each in documents for part in each.with_parts()]
    return sections + [each for each in lists if each.empty_reason != Concept()]


def _of_section(chart: Chart, section: Section) -> Coverage:
    if section.empty_reason.is_among("nilknown"):
        return Coverage.COMPLETE
    entries = [chart.find(entry) for each in section.with_parts() for entry in each.entry]
    if section.empty_reason.is_among("withheld") or None in entries:
        return Coverage.INCOMPLETE
    if not entries:
        return Coverage.UNKNOWN if section.empty_reason.coding else Coverage.UNREADABLE
    is_attached = any(each and each.kind in _ATTACHMENTS for each in entries)
    return Coverage.UNREADABLE if is_attached else Coverage.COMPLETE
