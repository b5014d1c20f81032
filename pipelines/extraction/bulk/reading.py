"""Reads an export once, and passes on only what the chart's readers need."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import msgspec
import pyarrow as pa

from pipelines.extraction.bulk.export import NEEDED, Export
from pipelines.extraction.bulk.files import File
from pipelines.extraction.bulk.heads import UUID, head_of, id_in, observation_filter, target_of
from pipelines.extraction.source import ROWS, SPAN
from pipelines.training.search.progress import Progress
from schemas.errors import UserError
from scoring.charts.chart import today
from scoring.charts.documents import NOT_JSON
from scoring.charts.medicines import USES
from scoring.charts.record import observation_codes
from scoring.charts.terminology import Terminology
from scoring.charts.topics import ANY, FAMILY, OBSERVATION, PATIENT, topic_of

Row = tuple[str, bytes]

_READ = frozenset({*NEEDED, *USES, FAMILY})
# These show that the patient was seen, unless their status says otherwise.
_SEEN = _READ - {FAMILY} | {"Encounter", "Immunization", "DiagnosticReport"}
_ALSO_USED = {PATIENT, "Medication", "OperationOutcome"}
_NOT_SEEN = ("planned", "cancelled", "entered-in-error", "not-done", "draft", "registered")
_NOT_PATIENTS = ("Group", "Device", "Location")
_TYPE_NAME = re.compile("([A-Z][a-z]{1,20}){1,6}")
_BATCH_ROWS = 4096


@dataclass(slots=True)
class _Owner:
    """Whom some resources are about, with the first and last days of those."""

    id: str
    first: str = "9"
    last: str = ""
    kinds: set[str] = field(default_factory=set)


class BulkSource:
    def __init__(self, folder: Path, terminology: Terminology, progress: Progress) -> None:
        self._export, self._progress = Export(folder), progress
        self._kept = observation_filter(observation_codes(terminology))
        self._patients: set[str] = set()
        # By the text of the reference to them.
        self._owners: dict[str, _Owner] = {}
        self._counts, self._deleted, self._merged = Counter[str](), 0, 0
        self.account = self._export.account
        if not self._export.resource_files:
            raise UserError(f"{folder} holds neither FHIR NDJSON files nor OMOP's person table.")

    def rows(self) -> Iterator[pa.RecordBatch]:
        files = self._export.resource_files
        total = max(1, sum(file.megabytes for file in files))
        ticks = self._progress.track("Reading megabytes", range(total), total)
        # Some servers write a Medication for each order, so they are joined on disk. SQLite
        # keeps a database that has no name in a private file, which it unlinks at once.
        with closing(sqlite3.connect("")) as medications:
            medications.executescript(
                "CREATE TABLE medication (id PRIMARY KEY, json); CREATE TABLE used (patient, id)"
            )
            read = (self._read(file, medications, ticks) for file in files)
            yield from _batches(chain.from_iterable(read))
            list(ticks)  # ends the bar
            joined = "SELECT patient, json FROM used JOIN medication USING (id)"
            yield from _batches(medications.execute(joined))
        yield from _batches(self._contacts())
        self._finish_account()

    def _read(
        self, file: File, medications: sqlite3.Connection, ticks: Iterator[int]
    ) -> Iterator[Row]:
        """This loop runs for every line, so it calls little."""
        export, owners, counts, now = self._export, self._owners, self._counts, str(today())
        for number, line in enumerate(chain.from_iterable(file.blocks(ticks)), start=1):
            try:
                head = head_of(line)
            except NOT_JSON:
                if line.strip():
                    raise file.damage(number) from None
                continue
            kind = head.resource_type
            if kind not in counts and not _TYPE_NAME.fullmatch(kind):
                raise file.damage(number)
            counts[kind] += 1
            if export.deleted and export.is_deleted(f"{kind}/{head.id}", file):
                self._deleted += 1
            elif kind in _SEEN or kind == FAMILY:
                target = target_of(head.subject or head.patient)
                if not (owner := owners.get(target)):
                    owner = owners[target] = _Owner(id_in(target, PATIENT))
                if kind != FAMILY and head.status not in _NOT_SEEN and (day := head.day()):
                    if day < owner.first:
                        owner.first = day
                    if owner.last < day <= now:
                        owner.last = day
                if kind not in _READ:
                    continue
                if kept := self._kept(head, line) if kind == OBSERVATION else line:
                    owner.kinds.add(kind)
                    if owner.id:
                        yield owner.id, kept
                if head.medication_reference and owner.id:
                    used = id_in(target_of(head.medication_reference), "Medication")
                    medications.execute("INSERT INTO used VALUES (?, ?)", (owner.id, used))
            elif kind == PATIENT:
                if type(head.id) not in (str, int) or head.id == "":
                    raise UserError(f"The Patient on line {number:,} of {file.name} has no id.")
                self._patients.add(str(head.id))
                self._merged += b'"replaced-by"' in line
                yield str(head.id), line
            elif kind == "Medication":
                medications.execute("REPLACE INTO medication VALUES (?, ?)", (str(head.id), line))
            elif kind == "OperationOutcome":
                export.take_notice(file, number, line)
            elif kind == "Bundle":
                raise UserError(
                    f"Line {number:,} of {file.name} is a Bundle among other resources: "
                    "keep deletions in a file of their own, and take other Bundles apart."
                )

    def _contacts(self) -> Iterator[Row]:
        for owner in self._owners.values():
            if owner.last and owner.id in self._patients:
                span = {"resourceType": SPAN, "start": owner.first, "end": owner.last}
                yield owner.id, msgspec.json.encode(span)

    def _finish_account(self) -> None:
        if not self._patients:
            raise UserError("The export has no Patient resources: fetch that type too.")
        note_gap, placed, unplaced = self._export.note_gap, set[str](), set[str]()
        for target, owner in self._owners.items():
            is_deleted = f"{PATIENT}/{owner.id}" in self._export.deleted
            if owner.id in self._patients:
                placed |= owner.kinds
            elif _may_be_anyone(target, owner) and not is_deleted:
                unplaced |= owner.kinds
        for kind in sorted(unplaced):
            note_gap(topic_of(kind), f"Some {kind} resources refer to no Patient by its id.")
        for kind in NEEDED:
            if topic_of(kind) not in map(topic_of, placed):
                which = " that can be read" if self._counts[kind] else ""
                note_gap(topic_of(kind), f"The export has no {kind}{which} for any Patient.")
        for kind, listed in self._export.listed.items():
            if (read := self._counts[kind]) < listed:
                reason = f"The manifest lists {listed:,} of {kind}, and the files hold {read:,}."
                note_gap(ANY if kind == PATIENT else topic_of(kind), reason)
                if kind in _SEEN - _READ:
                    self.account.notes.append(f"{reason} So some contacts are not known.")
        self.account.notes += self._notes()

    def _notes(self) -> Iterator[str]:
        export = self._export
        yield f"Read {self._counts.total():,} resources in {len(export.resource_files):,} files."
        if others := self._counts.keys() - _SEEN - _READ - _ALSO_USED:
            yield f"These types are of no use to any field: {', '.join(sorted(others))}."
        if self._deleted:
            yield f"Left out {self._deleted:,} resources that the export lists as deleted."
        if self._merged:
            yield (
                f"Patients marked as replaced by another ({self._merged:,}) were not joined to "
                "them, so either row may lack part of the chart."
            )
        if unread := export.unread_files:
            names = ", ".join(str(file.name) for file in unread[:5])
            yield f"Files that are not NDJSON were not read ({len(unread):,}): {names}."
        if any("_typeFilter=" in request for request in export.requests):
            yield "The export was filtered (`_typeFilter`): what that left out reads as absent."


def _may_be_anyone(target: str, owner: _Owner) -> bool:
    """Whether a reference that leads to no Patient could still mean one of the export's."""
    if target.startswith(UUID):
        return True
    return not owner.id and not any(id_in(target, kind) for kind in _NOT_PATIENTS)


def _batches(rows: Iterable[Row]) -> Iterator[pa.RecordBatch]:
    rows = iter(rows)
    while some := list(islice(rows, _BATCH_ROWS)):
        yield pa.record_batch(list(zip(*some, strict=True)), schema=ROWS)
