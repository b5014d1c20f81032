"""The shared code lists, with what a site adds to them from FHIR ValueSet files."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from schemas.chart import SYSTEMS, ChartSource, CodeList, code_lists
from schemas.errors import UserError
from schemas.shared import shared_sources
from scoring.charts.codes import Code, CodeSet, code_of

# Each of a site's codes, with the name of the list or the source that it is added to.
Additions = frozenset[tuple[str, Code]]


class Terminology:
    """Gives the set of codes behind a chart source, or behind the names of code lists."""

    def __init__(self, additions: Additions = frozenset()) -> None:
        self._additions = additions
        self._sets: dict[object, CodeSet] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return _kept, (self._additions,)

    def of(self, source: ChartSource) -> CodeSet:
        """A source's own codes and lists, and the site's additions to either."""
        if (key := source.codes_key) not in self._sets:
            self._sets[key] = self._union(source, source.lists, source.extends)
        return self._sets[key]

    def named(self, *items: str) -> CodeSet:
        """Each item is the name of a code list, a SNOMED CT code or a LOINC answer."""
        if items not in self._sets:
            codes = [item for item in items if not item.islower()]
            own = CodeList(
                snomed=tuple(code for code in codes if code.isdecimal()),
                loinc=tuple(code for code in codes if not code.isdecimal()),
            )
            self._sets[items] = self._union(own, [item for item in items if item.islower()])
        return self._sets[items]

    @cached_property
    def everything(self) -> CodeSet:
        """Every code whose meaning is known here."""
        return CodeSet(code_lists().values(), (code for _, code in self._additions))

    @cached_property
    def systems(self) -> frozenset[str]:
        """The code systems for which there are lists."""
        return frozenset(SYSTEMS) | {code.system for _, code in self._additions}

    def _union(self, own: CodeList, names: Iterable[str], source: str | None = None) -> CodeSet:
        names = dict.fromkeys(_with_parts(names))
        added = (code for name, code in self._additions if name == source or name in names)
        return CodeSet([own, *(code_lists()[name] for name in names)], added)


def _with_parts(names: Iterable[str]) -> Iterator[str]:
    for name in names:
        yield name
        yield from _with_parts(code_lists()[name].lists)


@lru_cache(maxsize=1)
def _kept(additions: Additions) -> Terminology:
    """A process that is sent the same terminology again keeps the sets that it has built."""
    return Terminology(additions)


class _Concept(Struct):
    """Or a whole expansion, which has a `total`."""

    total: int = 0
    system: str = ""
    code: str | None = None
    contains: list["_Concept"] = []


class _Rule(Struct, rename="camel"):
    system: str = ""
    concept: list[_Concept] = []
    filter: list[object] = []
    value_set: list[str] = []


class _Compose(Struct):
    include: list[_Rule]
    exclude: list[_Rule] = []


class _ValueSet(Struct, tag="ValueSet", tag_field="resourceType"):
    compose: _Compose | None = None
    expansion: _Concept | None = None


def read_value_sets(folder: Path | None) -> Additions:
    """The codes in a folder of ValueSets. A file's name, up to its first dot, says what they mean.

    Raises `UserError` for a file that cannot be used whole.
    """
    if folder is None:
        return frozenset()
    if not folder.is_dir():
        raise UserError(f"CORISK_VALUE_SETS names {folder}, which is no folder.")
    sources = {name: ChartSource.model_validate(name).kind for name in shared_sources()}
    names = {*code_lists(), *(n for n in sources if sources[n] in ("measurement", "diagnosis"))}
    additions = set()
    for file in sorted(folder.glob("[!.]*")):
        name = file.name.partition(".")[0]
        try:
            if name not in names:
                raise ValueError(f"its name must begin with one of {', '.join(sorted(names))}")
            value_set = msgspec.json.decode(file.read_text("utf-8-sig"), type=_ValueSet)
            additions |= {(name, code) for code in _codes_in(value_set)}
        except (OSError, ValueError) as error:
            raise UserError(f"{file} cannot be used as a ValueSet in JSON: {error}.") from None
    return frozenset(additions)


def _codes_in(value_set: _ValueSet) -> set[Code]:
    codes: set[Code] = set()
    if expansion := value_set.expansion:
        concepts = list(_flattened(expansion.contains))
        if expansion.total > len(concepts):
            raise ValueError("it holds only one page of its expansion")
        codes = {code_of(each.system, each.code) for each in concepts if each.code}
    elif compose := value_set.compose:
        codes = _listed(compose.include) - _listed(compose.exclude)
    if not codes:
        raise ValueError("it lists no code")
    return codes


def _flattened(concepts: list[_Concept]) -> Iterator[_Concept]:
    for concept in concepts:
        yield concept
        yield from _flattened(concept.contains)


def _listed(rules: list[_Rule]) -> set[Code]:
    if any(rule.filter or rule.value_set or not rule.concept for rule in rules):
        raise ValueError("it gives rules and not codes, so save its $expand from your server")
    return {code_of(rule.system, each.code) for rule in rules for each in rule.concept if each.code}
