"""What an export says about itself, in its logs, manifests, errors and deletions."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from pipelines.extraction.bulk.files import File, files_in
from pipelines.extraction.source import Account
from schemas.errors import RefusedError, UserError
from scoring.charts.documents import NOT_JSON, Bundle, entry_of, plain_reference
from scoring.charts.topics import ANY, FAMILY, topic_of, topics_lost_by

Shape = TypeVar("Shape")

NEEDED = ("Condition", "Observation", "MedicationRequest", "Procedure")
_MOST_MANIFEST_LINES = 200_000


class _Line(Struct, rename="camel"):
    """A resource, or an event of the log that SMART's clients write."""

    resource_type: str = ""
    event_id: str = ""
    event_detail: dict[str, Any] = {}


class _Output(Struct):
    type: str = ""
    count: int = 0


class _Manifest(Struct):
    output: list[_Output]
    request: str = ""
    error: list[_Output] = []
    outcome: list[_Output] = []


class Export:
    """Sorts a folder's files by their first lines, and reads all but the `resource_files`."""

    def __init__(self, folder: Path) -> None:
        self.resource_files: list[File] = []
        self.unread_files: list[File] = []
        self.account = Account()
        # How many resources of each type the manifests list.
        self.listed = Counter[str]()
        # The address at which each export was asked for.
        self.requests: list[str] = []
        # For each deleted resource, the folder of the last export that says so.
        self.deleted: dict[str, Path] = {}
        self._has_outcomes = self._lists_outcomes = False
        for file in files_in(folder):
            self._take(file)
        if self._lists_outcomes and not self._has_outcomes:
            self.note_gap(ANY, "The manifest lists a file of errors, which is not in the folder.")
        if self.requests and all("_since=" in request for request in self.requests):
            self.note_gap(ANY, "The export holds only what changed after a date (`_since`).")

    def note_gap(self, topic: str, reason: str) -> None:
        """Some of a topic, or of ANY, is missing. It is no gap if no field reads that."""
        for kind in (FAMILY,) if topic == FAMILY else NEEDED:
            if topic in (ANY, topic_of(kind)):
                self.account.gaps.setdefault(kind, reason)

    def is_deleted(self, address: str, file: File) -> bool:
        """A later export may bring a resource back."""
        folder = self.deleted.get(address)
        return folder is not None and (file.name.is_relative_to(folder) or file.name < folder)

    def take_notice(self, file: File, number: int, line: bytes) -> None:
        """Reads an OperationOutcome, or a Bundle of deletions."""
        if _decoded(file, number, line, _Line).resource_type == "Bundle":
            self._take_deletions(file, number, _decoded(file, number, line, Bundle))
            return
        self._has_outcomes = True
        try:
            topics = topics_lost_by(entry_of(msgspec.Raw(line)))
        except RefusedError:
            raise file.damage(number) from None
        for topic in topics:
            self.note_gap(topic, f"Line {number:,} of {file.name} reports an error.")

    def _take(self, file: File) -> None:
        if not (start := next(file.lines(), None)):
            return
        first = _Line()
        with suppress(*NOT_JSON):
            first = msgspec.json.decode(start[1], type=_Line)
        if first.event_id:
            self._take_log(file)
        elif first.resource_type in ("OperationOutcome", "Bundle") and _holds_only(file, first):
            for number, line in file.lines():
                self.take_notice(file, number, line)
        elif first.resource_type or file.is_named_as_ndjson or b'"resourceType"' in start[1]:
            self.resource_files.append(file)
        else:
            self._take_manifest(file)

    def _take_deletions(self, file: File, number: int, bundle: Bundle) -> None:
        folder = file.name.parent
        for entry in bundle.entry:
            if entry.resource or not entry.request:
                raise UserError(
                    f"Line {number:,} of {file.name} is a Bundle of resources: "
                    "write each of them on a line of its own."
                )
            address = plain_reference(entry.request.url)
            self.deleted[address] = folder.parent if folder.name == "deleted" else Path()

    def _take_log(self, file: File) -> None:
        unfinished: set[str] = set()
        for number, line in file.lines():
            event = _decoded(file, number, line, _Line)
            if event.event_id == "kickoff":
                self.requests.append(str(event.event_detail.get("exportUrl")))
                unfinished.clear()  # it begins again
            elif event.event_id in ("download_request", "download_error"):
                unfinished.add(str(event.event_detail.get("fileUrl")))
            elif event.event_id == "download_complete":
                unfinished.discard(str(event.event_detail.get("fileUrl")))
        if unfinished:
            self.note_gap(ANY, f"{file.name} shows a download that did not finish.")

    def _take_manifest(self, file: File) -> None:
        lines = islice(file.lines(), _MOST_MANIFEST_LINES if ".json" in file.name.suffixes else 0)
        try:
            manifest = msgspec.json.decode(b"".join(line for _, line in lines), type=_Manifest)
        except NOT_JSON:
            self.unread_files.append(file)
            return
        self.requests.append(manifest.request)
        self._lists_outcomes |= bool(manifest.error or manifest.outcome)
        for output in manifest.output:
            self.listed[output.type] += output.count


def _holds_only(file: File, first: _Line) -> bool:
    kinds = (_decoded(file, number, line, _Line).resource_type for number, line in file.lines())
    return all(kind == first.resource_type for kind in kinds)


def _decoded(file: File, number: int, line: bytes, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(line, type=shape)
    except NOT_JSON:
        raise file.damage(number) from None
