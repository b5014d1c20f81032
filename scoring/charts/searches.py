"""The searches that a chart came from, and whether each found all there is."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from enum import Enum, auto
from itertools import pairwise
from typing import Literal

from msgspec import Raw

from scoring.charts.documents import Bundle, Entry, codes_in, decode, entry_of, members, refusal
from scoring.charts.resources import Observation
from scoring.charts.topics import (
    ANY,
    BEYOND_ORDERS,
    MEDICATION,
    OBSERVATION,
    PATIENT,
    Scope,
    scope_of_url,
    topic_of,
    topics_lost_by,
)

MOST_DEPTH = 5
# An Observation without a status is read too, so that it is refused and not passed over.
_SETTLED = (b'"final"', b'"amended"', b'"corrected"', b"")


class Coverage(Enum):
    """How much of one topic a chart holds."""

    COMPLETE = auto()
    # Nothing shows that it was looked for.
    UNSEARCHED = auto()
    # A search failed, was cut short, or had a part withheld.
    INCOMPLETE = auto()
    # The chart itself says that there is no information.
    UNKNOWN = auto()
    # It is there, but masked, or only as prose or as an attached document.
    UNREADABLE = auto()


class FhirSearch:
    """The pages of one search, or a Bundle that was put together in some other way.

    `is_own` marks one that corisk made itself, and so knows to have asked for everything.
    """

    def __init__(self, scope: Scope, *, is_own: bool = False) -> None:
        self.scope, self.is_own = scope, is_own
        self.entries: list[Entry] = []
        # The topics of which something was withheld, or ANY after a failure.
        self.lost: set[str] = set()
        self.next_url: str | None = None
        self._total = 0
        self._kinds: set[str] = set()
        # The places of the settled Observations among the entries, by each code in them.
        self._places: dict[str, list[int]] = defaultdict(list)

    def add(self, json: Raw, depth: int = 0) -> list["FhirSearch"]:
        """Takes in a page or a single resource. Returns the searches that are nested in it."""
        self.next_url, entry = None, entry_of(json)
        if entry.kind == "Bundle":
            members(json, "A Bundle")  # refuses a repeated key
            return self._add_bundle(decode(json, Bundle, "Bundle"), depth)
        if entry.kind == "OperationOutcome":
            self.lost.add(ANY)
        else:
            self.keep(entry)
            is_narrow = self.scope.is_narrow or self.scope.topic != topic_of(entry.kind)
            self.scope = Scope(topic_of(entry.kind), self.scope.codes, is_narrow)
        return []

    def _add_bundle(self, bundle: Bundle, depth: int) -> list["FhirSearch"]:
        if depth > MOST_DEPTH:
            raise refusal("structure", f"Bundles are nested more than {MOST_DEPTH} deep.")
        if bundle.is_redacted or (bundle.follows_a_page and not (self.entries or bundle.total)):
            self.lost.add(ANY)
        nested, kinds = [], set()
        for number, item in enumerate(bundle.entry, start=1):
            entry = entry_of(item.resource, item.full_url, number) if item.resource else None
            has_failed = item.response and not str(item.response.status).startswith("2")
            if has_failed or (entry and entry.kind == "Bundle"):
                inner = FhirSearch(scope_of_url(item.request.url if item.request else ""))
                nested += [inner, *(inner.add(entry.json, depth + 1) if entry else ())]
                if has_failed:
                    inner.lost.add(ANY)
                kinds.add(ANY)
            elif entry and entry.kind == "OperationOutcome":
                self.lost.update(topics_lost_by(entry))
            elif entry:
                self.keep(entry)
                if not (item.search and item.search.mode == "include"):
                    kinds.add(entry.kind)
        self.next_url = bundle.url_of("next")
        self._total = max(self._total, bundle.total - len(nested))
        if not self.is_own:
            linked = scope_of_url(bundle.url_of("self") or self.next_url or "")
            self._tell_scope(linked, set(map(topic_of, kinds)))
        return nested

    def keep(self, entry: Entry) -> None:
        """Takes in one resource as it is."""
        if entry.kind == OBSERVATION and bytes(entry.status) in _SETTLED:
            for code in codes_in(entry.json):
                self._places[code].append(len(self.entries))
        self.entries.append(entry)
        self._kinds.add(entry.kind)

    def holds(self, topic: str | None) -> bool:
        return any(topic_of(kind) == topic for kind in self._kinds)

    def _tell_scope(self, linked: Scope, found: set[str]) -> None:
        """What a page holds says most about its topic, then its address, and its key least."""
        known = self.scope
        topic = linked.topic or known.topic
        if found:
            topic = next(iter(found)) if len(found) == 1 and not found & {ANY, PATIENT} else None
        codes = linked.codes or known.codes if topic == OBSERVATION else frozenset()
        is_beyond = any(map(BEYOND_ORDERS.search, self._kinds))
        is_beyond |= linked.is_beyond_orders or known.is_beyond_orders
        self.scope = Scope(topic, codes, linked.is_narrow or known.is_narrow, is_beyond)

    @property
    def is_cut_short(self) -> bool:
        return self.next_url is not None or self._total > len(self.entries)

    def may_concern(self, asked: Scope) -> bool:
        """Whether what was asked for could be among this search's results."""
        own = self.scope
        shares_codes = not (own.codes and asked.codes) or not own.codes.isdisjoint(asked.codes)
        return own.topic in (None, asked.topic) and shares_codes

    def lacks(self, asked: Scope) -> bool:
        """Whether some of what was asked for may have been left out of it."""
        return (self.is_cut_short or self._has_lost(asked)) and self.may_concern(asked)

    def _has_lost(self, asked: Scope) -> bool:
        return not self.lost.isdisjoint((ANY, asked.topic))

    def looked_for(self, asked: Scope) -> bool:
        """Whether it is a search that would have found what was asked for."""
        if self.scope.topic is None:
            return self.holds(asked.topic)
        return self.may_concern(asked) and not self.scope.is_narrow

    def observations_of(self, codes: Iterable[str]) -> list[Entry]:
        """The settled ones that mention one of the bare codes, in the order in which they came."""
        places = {place for code in self._places.keys() & codes for place in self._places[code]}
        return [self.entries[place] for place in sorted(places)]

    def may_hide_newer(self, asked: Scope) -> bool:
        """Whether it was after the Observations asked for, and may have missed the newest.

        Dates that run newest first excuse further pages, but not a part that was withheld.
        """
        if not (self.lacks(asked) and (self.scope.codes or self.observations_of(asked.codes))):
            return False
        return self._has_lost(asked) or self.order_of(asked.codes) != "newest first"

    def order_of(self, codes: Iterable[str]) -> Literal["newest first", "not shown", "other"]:
        """How its Observations are dated. Not every server sorts as it is asked to."""
        times = self.times_of(codes)
        if any(first < second for first, second in pairwise(times)):
            return "other"
        return "newest first" if len(set(times)) > 1 else "not shown"

    def times_of(self, codes: Iterable[str]) -> list[datetime]:
        """Those of `observations_of` that have one."""
        found = (entry.parse(Observation).time for entry in self.observations_of(codes))
        return [time for time in found if time]


def searches_in(json: Raw | None, scope: Scope) -> list[FhirSearch]:
    """The search behind a document, and any nested in it. None is a search that found nothing."""
    search = FhirSearch(scope)
    return [search, *(search.add(json) if json else ())]


def deciding(searches: Iterable[FhirSearch], asked: Scope) -> list[FhirSearch]:
    """Those that may concern what was asked. A whole search of corisk's own outranks the rest."""
    concerned = [search for search in searches if search.may_concern(asked)]
    own = [each for each in concerned if each.is_own and not each.lacks(asked)]
    if own and asked.topic == MEDICATION:
        own += [each for each in concerned if each.scope.is_beyond_orders]
    return own or concerned


def coverage_of(searches: Iterable[FhirSearch], asked: Scope) -> Coverage:
    """Whether the searches show that what they do not hold is not there."""
    concerned = deciding(searches, asked)
    if any(search.lacks(asked) for search in concerned):
        return Coverage.INCOMPLETE
    is_searched = any(search.looked_for(asked) for search in concerned)
    return Coverage.COMPLETE if is_searched else Coverage.UNSEARCHED
