"""Fetches what a call's prefetch lacks, from a listed server and within limits."""

import asyncio
from contextlib import suppress
from functools import partial

import httpx
from fastapi import Request
from msgspec import Raw
from msgspec.json import decode

from schemas.errors import RefusedError
from schemas.strict_json import TooLargeError
from scoring.charts.documents import check_size, entry_of, plain_reference
from scoring.charts.resources import MedicationUse
from scoring.charts.searches import FhirSearch
from scoring.charts.topics import MEDICATION, Scope
from service.ehr.hooks.calls import Pages
from service.ehr.hooks.queries import NEWEST_FIRST, Fetch
from service.ehr.replies import MEDIA_TYPE
from service.ehr.servers import Server
from service.http.bodies import work_on
from service.http.requests import service_of, state_of
from service.runtime.logs import log
from service.runtime.outbound import OutboundError, StatusError, download, limit_of, new_client

# The server will not run such a search. An expired token or a passing fault is no refusal.
REFUSALS = (400, 403, 404, 405, 422, 501)
MOST_MEDICATIONS = 50


class Fetcher:
    """For one call. `faults` then holds why any search was left unfinished."""

    def __init__(self, request: Request, server: Server, token: str) -> None:
        self._request, self._server = request, server
        self._settings = service_of(request).settings
        self._headers = {"Authorization": f"Bearer {token}", "Accept": MEDIA_TYPE}
        self._limit = limit_of(self._settings.max_bundle_bytes)
        self._excused: set[Fetch] = set()
        self.faults: set[str] = set()

    async def pages_of(self, fetches: list[Fetch]) -> Pages:
        """Those that came in time. All fetches run at once."""
        pages: dict[Fetch, list[bytes]] = {fetch: [] for fetch in fetches}
        seconds = self._settings.cds_fetch_seconds
        try:
            async with new_client() as client, asyncio.timeout(seconds):
                followed = (self._follow(client, fetch, own) for fetch, own in pages.items())
                results = await asyncio.gather(*followed, return_exceptions=True)
        except TimeoutError:
            self.faults.add(f"no whole answer within {seconds:g} s")
        else:
            # The service's own limits, such as a caller's share of its memory.
            for error in filter(None, results):
                raise error
        if self.faults:
            causes = {"server": str(self._server.url), "causes": sorted(self.faults)}
            log.warning("chart not fetched whole", causes)
        return {fetch: None if fetch in self._excused else own for fetch, own in pages.items()}

    async def _follow(self, client: httpx.AsyncClient, fetch: Fetch, pages: list[bytes]) -> None:
        for link in fetch.links:
            try:
                await self._turn_pages(client, fetch, link, pages)
                break
            except OutboundError as error:
                status = error.status if isinstance(error, StatusError) else None
                is_refused = status in REFUSALS and not pages
                if is_refused and link != fetch.links[-1]:
                    continue
                self.faults.add(str(error))
                if is_refused and fetch.optional_key:
                    self._excused.add(fetch)
                return
        if fetch.scope.topic == MEDICATION:
            # One that does not come leaves its medicine unreadable, which is a doubt.
            missing = await work_on(self._request, b"[%b]" % b",".join(pages), _missing_medications)
            await asyncio.gather(*(self._follow(client, each, pages) for each in missing))

    async def _turn_pages(
        self, client: httpx.AsyncClient, fetch: Fetch, link: str, pages: list[bytes]
    ) -> None:
        is_sorted = fetch.continues is None and NEWEST_FIRST in link
        for number in range(self._settings.cds_fetch_pages):
            if not (link and (url := self._server.within(link))):
                raise OutboundError("a link that leaves the server")
            page = await download(client, url, self._headers, self._count)
            look = partial(_next_link, fetch, is_sorted=is_sorted and not number)
            is_page, following = await work_on(self._request, page, look)
            if not is_page:
                raise OutboundError("a reply that is not the FHIR JSON asked for")
            pages.append(page)
            if following is None:
                return
            link = following
        raise OutboundError(f"more than {len(pages)} pages")

    def _count(self, size: int) -> None:
        self._limit(size)
        # Once as a page, and once beside the call's body.
        state_of(self._request).hold(2 * size)


def _next_link(fetch: Fetch, page: bytes, *, is_sorted: bool) -> tuple[bool, str | None]:
    """Whether it is a page of the search, and the link to follow if more is needed."""
    with suppress(RefusedError, TooLargeError):
        check_size(page)
        if entry_of(Raw(page)).kind == fetch.kind:
            (search := FhirSearch(fetch.scope, is_own=True)).add(Raw(page))
            is_enough = is_sorted and search.order_of(fetch.scope.codes) == "newest first"
            return True, None if is_enough else search.next_url
    return False, None


def _missing_medications(pages: bytes) -> list[Fetch]:
    """For the Medications that a list of pages refers to, and does not hold."""
    search, references = FhirSearch(Scope(MEDICATION), is_own=True), set()
    # The chart's reader reports what is not valid.
    with suppress(RefusedError):
        for page in decode(pages, type=list[Raw]):
            search.add(page)
        uses = (it.parse(MedicationUse) for it in search.entries if it.kind == "MedicationRequest")
        references = {use.medication_reference.reference or "" for use in uses}
    # More entries would hide that it has fewer than its total.
    if search.is_cut_short:
        return []
    held = {alias for entry in search.entries for alias in entry.aliases}
    return [
        Fetch((each,), Scope(), kind="Medication")
        for each in sorted(references)
        if (plain := plain_reference(each)).startswith("Medication/") and plain not in held
    ][:MOST_MEDICATIONS]
