"""The searches that a model needs, and which of them a call's prefetch leaves to be fetched."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from schemas.chart import ChartSource
from schemas.derived import DERIVATIONS
from schemas.fields import ClinicalField
from schemas.records import RecordSchema
from schemas.standard import standard_fields
from scoring.charts.codes import SYSTEM_URLS, Code, CodeSet
from scoring.charts.filling import derived_as, names_read
from scoring.charts.searches import Coverage, FhirSearch, coverage_of, deciding
from scoring.charts.terminology import Terminology
from scoring.charts.topics import (
    CONDITION,
    FAMILY,
    MEDICATION,
    OBSERVATION,
    PATIENT,
    PROCEDURE,
    Scope,
)

# More than one, since the newest may be unusable.
PREFETCHED_OBSERVATIONS = 10
# The most that Oracle Health allows.
PAGE_SIZE = 200
NEWEST_FIRST = "&_sort=-date"
_WISHES: dict[str | None, str] = {
    OBSERVATION: NEWEST_FIRST,
    MEDICATION: "&_include=MedicationRequest%3Amedication",
}
# Past this many unfinished searches of one topic, one new search is the cheaper way.
MOST_CONTINUED = 4


class Fetch(NamedTuple):
    """A query to run from its start, or the search at `continues` to go on with."""

    # Each is tried if the server refuses the one before.
    links: tuple[str, ...]
    scope: Scope
    continues: int | None = None
    # The prefetch key of a search that is optional.
    optional_key: str = ""
    # The type of resource that answers it.
    kind: str = "Bundle"


class PrefetchQuery(NamedTuple):
    """`path` has `{}` where the patient's id goes. An optional one only adds to the Conditions."""

    key: str
    path: str
    scope: Scope
    is_optional: bool = False

    @property
    def template(self) -> str:
        """For discovery."""
        path = self.path.format("{{context.patientId}}")
        if self.scope.topic == OBSERVATION:
            return f"{path}{NEWEST_FIRST}&_count={PREFETCHED_OBSERVATIONS}"
        return path if self.scope.topic == PATIENT else f"{path}&_count={PAGE_SIZE}"

    def fetch(self, patient_id: str) -> Fetch:
        """It asks for more than prefetch allows, and then for less and less."""
        path = self.path.format(quote(patient_id, safe=""))
        if self.scope.topic == PATIENT:
            return Fetch((path,), self.scope, kind=PATIENT)
        paged = f"{path}&_count={PAGE_SIZE}"
        links = dict.fromkeys((paged + _WISHES.get(self.scope.topic, ""), paged, path))
        return Fetch(tuple(links), self.scope, optional_key=self.key if self.is_optional else "")


_PATIENT = PrefetchQuery("patient", "Patient/{}", Scope(PATIENT))
_CONDITIONS = PrefetchQuery("conditions", "Condition?patient={}", Scope(CONDITION))
_PROCEDURES = PrefetchQuery(
    "procedures", "Procedure?patient={}", Scope(PROCEDURE), is_optional=True
)
_MEDICATIONS = PrefetchQuery(
    "medications", "MedicationRequest?patient={}&status=active%2Con-hold", Scope(MEDICATION)
)
_FAMILY = PrefetchQuery("family-history", "FamilyMemberHistory?patient={}", Scope(FAMILY))


def queries_for(schema: RecordSchema, terminology: Terminology) -> list[PrefetchQuery]:
    """Every search that may be needed to fill the model's record."""
    definition = schema.definition
    wanted = ((definition.accepted[n], derived_as(definition, n)) for n in names_read(schema))
    found = [query for each in wanted for query in _queries_of(*each, terminology)]
    needed = {query.key: query for query in found if not query.is_optional}
    return list(({query.key: query for query in (_PATIENT, *found)} | needed).values())


def _queries_of(
    field: ClinicalField, standard: str | None, terminology: Terminology
) -> Iterator[PrefetchQuery]:
    """For the field, for what it can be derived from, and for what can put it in doubt."""
    others = DERIVATIONS[standard].sources if standard in DERIVATIONS else ()
    if source := field.chart:
        yield from _own_queries(source, terminology)
        others += (*source.doubt_below, *source.doubt_from)
    for name in others:
        yield from _queries_of(standard_fields()[name], name, terminology)


def _own_queries(source: ChartSource, terminology: Terminology) -> Iterator[PrefetchQuery]:
    if source.kind in ("measurement", "answer"):
        yield _observations(terminology.of(source), source.panels)
    elif source.kind != "race":
        yield _CONDITIONS
    if source.statuses:
        yield _observations(terminology.named(*source.statuses))._replace(is_optional=True)
    if source.procedures or source.suggested_by:
        yield _PROCEDURES
    if source.kind == "medication" or (source.kind == "diagnosis" and source.doubtful):
        yield _MEDICATIONS
    if source.kind == "family_history":
        yield _FAMILY


def _observations(codes: CodeSet, panels: Iterable[str] = ()) -> PrefetchQuery:
    asked = [*codes.codes, *(Code("loinc", panel) for panel in panels)]
    tokens = (f"{SYSTEM_URLS.get(system, system)}|{code}" for system, code in asked)
    # Some proxies fold a bare "//", even in a query.
    path = f"Observation?patient={{}}&code={quote(','.join(tokens), safe='')}"
    return PrefetchQuery("-".join(asked[0]), path, Scope(OBSERVATION, codes.bare))


def still_to_fetch(
    searches: list[FhirSearch], queries: list[PrefetchQuery], patient_id: str
) -> list[Fetch]:
    """What would complete the prefetch: its own further pages, or else a search from the start."""
    fetches: dict[int | str, Fetch] = {}
    for query in queries:
        if (unfinished := _unfinished(searches, query.scope)) is None:
            continue
        can_go_on = all(search.next_url and not search.lost for search in unfinished)
        if can_go_on and 0 < len(unfinished) <= MOST_CONTINUED:
            for search in unfinished:
                place = searches.index(search)
                fetches[place] = Fetch((search.next_url or "",), search.scope, place)
        else:
            fetches[query.key] = query.fetch(patient_id)
    return list(fetches.values())


def _unfinished(searches: list[FhirSearch], asked: Scope) -> list[FhirSearch] | None:
    """The searches that began to find what was asked. None if nothing more is needed."""
    if asked.topic == PATIENT:
        return None if any(each.holds(PATIENT) for each in searches) else []
    concerned = deciding(searches, asked)
    if asked.topic != OBSERVATION:
        is_complete = coverage_of(searches, asked) is Coverage.COMPLETE
        return None if is_complete else [search for search in concerned if search.lacks(asked)]
    if any(search.observations_of(asked.codes) for search in concerned):
        return [search for search in concerned if search.may_hide_newer(asked)] or None
    # Only a search that is known to have named these codes shows that there are no results.
    return None if any(each.scope.codes and not each.lacks(asked) for each in concerned) else []
