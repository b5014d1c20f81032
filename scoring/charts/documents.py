"""FHIR JSON, parsed no further than it is needed.

A resource stays a view of the body's bytes until a field reads it, so the memory that a bundle
takes is little more than its size.
"""

import re
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import msgspec
from msgspec import Raw, Struct

from schemas.errors import Problem, RefusedError
from schemas.strict_json import InvalidJsonError, TooLargeError, parse_json
from scoring.charts.resources import Concept, Resource, instant_of

Json: TypeAlias = dict[str, Any]
Kind = TypeVar("Kind", bound=Resource)
Shape = TypeVar("Shape")

NOT_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# Real charts take about 70 bytes for each object, so none within the body's limit comes near this.
MOST_OBJECTS = 1_000_000
# In one resource that is parsed.
MOST_VALUES = 100_000
MOST_MEMBERS = 500
# Wider than FHIR's own rule, which Epic's ids exceed.
_ID = re.compile(r"[A-Za-z0-9_.-]{1,200}")
_CODE = re.compile(rb'"code"\s*:\s*"([^"]{1,100})')
_ENTRY_KEYS = {"kind": "resourceType", "json": " json", "full_url": " url", "number": " number"}


class Link(Struct, gc=False):
    relation: str = ""
    url: str = ""


class _Exchange(Struct, gc=False):
    """An entry's `request`, `response` or `search`."""

    url: str = ""
    status: str | int = ""
    mode: str = ""


class BundleEntry(Struct, rename="camel", gc=False):
    resource: Raw = Raw()
    full_url: str | None = None
    request: _Exchange | None = None
    response: _Exchange | None = None
    search: _Exchange | None = None


class _Meta(Struct):
    security: Raw = Raw()


class Bundle(Struct):
    entry: list[BundleEntry] = []
    link: list[Link] = []
    total: int = 0
    meta: _Meta | None = None

    def url_of(self, relation: str) -> str | None:
        return next((link.url for link in self.link if link.relation == relation), None)

    @property
    def follows_a_page(self) -> bool:
        earlier = self.url_of("previous") or self.url_of("prev")
        return earlier not in (None, self.url_of("self"))

    @property
    def is_redacted(self) -> bool:
        return bool(self.meta and b'"REDACTED"' in bytes(self.meta.security))


class Entry(Struct, rename=_ENTRY_KEYS, gc=False):
    """One resource, of which only the type, the id and the subject have been looked at."""

    kind: str
    id: str | int | None = None
    status: Raw = Raw()
    subject: Raw = Raw()
    patient: Raw = Raw()
    # These are set after decoding, and go by keys that no resource has.
    json: Raw = Raw()
    full_url: str = ""
    number: int = 0

    @property
    def address(self) -> str:
        """How a RiskAssessment refers to it."""
        has_id = isinstance(self.id, str) and _ID.fullmatch(self.id)
        return f"{self.kind}/{self.id}" if has_id else self.full_url

    @property
    def aliases(self) -> list[str]:
        """The forms in which another resource may refer to it, as `plain_reference` gives them."""
        by_id = [f"{self.kind}/{self.id}", f"urn:uuid:{self.id}"] if self.id else []
        by_uuid = self.full_url.replace("urn:uuid:", f"{self.kind}/")
        return [*by_id, *map(plain_reference, filter(None, (self.full_url, by_uuid)))]

    def parse(self, kind: type[Kind]) -> Kind:
        """Raises `RefusedError` if a part that is read is not valid."""
        try:
            fields = parse_small(self.json)
            fields["address"] = self.address
            return msgspec.convert(fields, kind, dec_hook=lambda _, text: instant_of(text))
        except msgspec.ValidationError as error:
            fault = f"{_path_in(error)} is not valid R4."
        except InvalidJsonError:
            fault = " repeats a key, or is not valid JSON."
        raise refusal("structure", f"In resource number {self.number}, {self.kind}{fault}")


class _Coded(Struct):
    code: Concept = Concept()


def concept_in(json: bytes | Raw, kind: str) -> Concept:
    """A resource's `code` alone, so that a fault elsewhere in one of no interest is harmless."""
    return decode(json, _Coded, kind).code


def codes_in(json: bytes | Raw) -> set[str]:
    """The bare codes that it may mention, found without parsing it.

    >>> sorted(codes_in(b'[{"code": " 2093-3"}, {"code": "123456:7"}]'))
    ['123456', '123456:7', '2093-3']
    """
    return {code for text in _CODE.findall(json) for code in _readings_of(text)}


@lru_cache(maxsize=8192)
def _readings_of(text: bytes) -> tuple[str, ...]:
    """As `code_of` reads it, whether or not it is a SNOMED CT expression."""
    try:
        code = msgspec.json.decode(b'"%b"' % text, type=str).strip()
    except NOT_JSON:
        return ()
    return code, *re.findall(r"^[0-9]{6,18}(?=[:|\s])", code)


def plain_reference(reference: str) -> str:
    """A reference without its server and its version.

    >>> plain_reference("https://a.example/fhir/Patient/1/_history/2")
    'Patient/1'
    """
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])


def check_size(body: bytes) -> None:
    """Refuses a body of so many tiny objects that even listing them would take much memory."""
    if body.count(b"{") > MOST_OBJECTS:
        raise TooLargeError(f"The body holds over {MOST_OBJECTS:,} JSON objects: send fewer.")


def parse_small(json: Raw) -> Any:
    """A part of the body as Python objects, which take many times the room of their JSON."""
    text = bytes(json)
    if len(text) > MOST_VALUES and text.count(b",") + text.count(b"[") > MOST_VALUES:
        raise refusal("structure", f"One part of it holds over {MOST_VALUES:,} values.")
    return parse_json(text)


class _Name(str):
    """msgspec asks a hook for each key of this type, which is how a repeated one is seen."""


def members(json: bytes | Raw, what: str) -> dict[str, Raw]:
    """The members of one JSON object, unparsed. `what` names the object in a refusal."""
    seen: set[str] = set()

    def note(_: type, name: str) -> _Name:
        if name in seen or len(seen) >= MOST_MEMBERS:
            raise refusal("structure", f"{what} repeats a key, or has over {MOST_MEMBERS}.")
        seen.add(name)
        return _Name(name)

    found = decode(json, dict[_Name, Raw], what, "is not a JSON object", note)
    return {str(name): value for name, value in found.items()}


def decode(
    json: bytes | Raw, shape: type[Shape], what: str, fault: str = "is not valid", hook: Any = None
) -> Shape:
    """Raises `RefusedError`, with the place and never the value."""
    try:
        return msgspec.json.decode(json, type=shape, dec_hook=hook)
    except msgspec.ValidationError as error:
        raise refusal("structure", f"{what}{_path_in(error)} {fault}.") from None
    except NOT_JSON:
        raise refusal("structure", "The body is not UTF-8 JSON, or is nested too deep.") from None


def entry_of(json: Raw, full_url: str | None = None, number: int = 1) -> Entry:
    """Looks at the head of a resource. `number` is its place in its bundle."""
    try:
        entry = _decode_entry(json)
    except NOT_JSON:
        fault = "Something in it is not a FHIR resource: send R4 JSON."
        raise refusal("structure", fault) from None
    entry.json, entry.full_url, entry.number = json, full_url or "", number
    return entry


_decode_entry = msgspec.json.Decoder(Entry).decode


def refusal(rule: str, message: str) -> RefusedError:
    """A refusal of the chart as a whole."""
    return RefusedError([Problem("", rule, message)])


def _path_in(error: msgspec.ValidationError) -> str:
    """The error's own words can quote the body."""
    text = str(error)
    path = re.search(r" - at `\$([\w.\[\]]*)`$", text)
    absent = re.match(r"Object missing required field `(\w+)`", text)
    return (path[1] if path else "") + (f".{absent[1]}" if absent else "")
