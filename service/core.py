"""The running service, apart from any way of reaching it."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TypeVar

from schemas.errors import UnavailableError
from service.access.budget import MemoryBudget
from service.access.issuers import Issuers
from service.access.keys import KeyRing
from service.access.rates import RateLimiter
from service.models import Models
from service.monitoring.gauges import Gauges
from service.prediction.predictor import Predictor
from service.runtime import metrics
from service.runtime.callers import Caller
from service.runtime.child import ChildProcess
from service.runtime.health import Health
from service.runtime.logs import log
from service.runtime.pools import Pool
from service.runtime.request_log import RequestLog
from service.runtime.waiting import WAIT_SECONDS
from service.settings import ServiceSettings
from service.store import launches, restored
from service.store.audit import AuditWriter, receipts, writer
from service.store.audit.retention import size_in_bytes
from service.store.database import connect, database_errors

Result = TypeVar("Result")

# How long a start waits for the registry before it opens the port.
FIRST_CHECK_SECONDS = 10
MOST_REPORTS = 16
# The service is not ready once the database has kept it waiting this long.
HUNG_SECONDS = 3
# So that a retry can still read its first reply after a write has used up its time.
_LAST_QUERY_SECONDS = 0.5
_NOT_ANSWERING = "The database is not answering."
# Parsing this much holds the interpreter's lock for about 10 ms.
LARGE_BODY_BYTES = 1024 * 1024


class Service:
    """One worker's models, database, limits and threads."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.database = connect(settings)
        with database_errors():
            if restored.is_unfinished(settings, self.database):
                log.warning("restore not finished", {"cause": restored.NOTICE})
        self.health = Health()
        self.keys = KeyRing(self.database)
        self.issuers = Issuers(settings)
        self.request_log = RequestLog()
        self.rates = RateLimiter(settings.rate_limit)
        self.budget = MemoryBudget(settings.max_in_flight_bytes)
        self.models = Models(settings, self.database)
        self.audit = AuditWriter(self.database, self.health)
        self.predictor = Predictor(self.audit)
        self._queries = Pool("The database", 4, WAIT_SECONDS + _LAST_QUERY_SECONDS)
        self._reports = Pool("Reporting", 1, None, MOST_REPORTS)
        self._failed_reports = 0
        self._small_bodies = Pool("The reader of bodies", 1, None)
        self._large_bodies = Pool("The reader of large bodies", 1, None)
        self._child = ChildProcess()
        self.gauges = Gauges(self.models, self.report, settings.poll_seconds)
        # Each is repeated after every pause, and what it raises is noted under its name.
        self._checks: dict[str, Callable[[], Awaitable[None]]] = {
            "database": self.keys.refresh,
            "registry": self.models.refresh,
            "withdrawals": self.models.refresh_withdrawals,
            "upkeep": self._keep_up,
            "monitoring": self.gauges.refresh,
        }

    @property
    def database_fault(self) -> str | None:
        """Why predictions cannot be stored or keys read, if so."""
        is_hung = max(self.audit.longest_wait, self.keys.thread.longest_wait) > HUNG_SECONDS
        cause = self.health.causes.get("database") or self.health.causes.get(writer.PART)
        return cause or (_NOT_ANSWERING if is_hung else None)

    async def query(self, ask: Callable[..., Result], *arguments: object) -> Result:
        """Returns `ask(database, *arguments)`, for work of a few milliseconds."""
        with self.health.watching("queries"), database_errors():
            return await self._queries.run(ask, self.database, *arguments)

    async def report(self, ask: Callable[..., Result], *arguments: object) -> Result:
        """As `query`, for work of seconds. Reports run one at a time, and hold up nothing else.

        A long log is no fault, so a report has no time limit. It is given up as soon as the
        database fails a report ahead of it, or cannot be read.
        """
        failed = self._failed_reports
        job = asyncio.create_task(self._reports.run(partial(self._report, ask, *arguments)))
        try:
            with self.health.watching("reports"):
                while not (await asyncio.wait([job], timeout=_LAST_QUERY_SECONDS))[0]:
                    is_hung = self.keys.thread.longest_wait > HUNG_SECONDS
                    if is_hung or self._failed_reports > failed:
                        raise UnavailableError(_NOT_ANSWERING)
                return job.result()
        finally:
            job.cancel()
            # A report's queries are left in cycles, with thousands of ids in each. Only young
            # objects are searched: MLflow's, once it is imported, would hold up every request.
            gc.collect(1)

    async def work_on(
        self, body: bytes, work: Callable[[bytes], Result], caller: Caller | None
    ) -> Result:
        """Returns `work(body)`. Each caller has one small and one large body under way at most."""
        with self.health.watching("parsing"):
            if len(body) <= LARGE_BODY_BYTES:
                return await self._small_bodies.run(work, body, turn_of=caller)
            return await self._large_bodies.run(self._child.call, work, body, turn_of=caller)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[dict[str, "Service"]]:
        """Follows the keys, the registry and the audit log's health for as long as it lasts."""
        first = {part: asyncio.create_task(self._check(part)) for part in self._checks}
        await asyncio.wait([first["database"], first["registry"]], timeout=FIRST_CHECK_SECONDS)
        # Replies make many short-lived objects and no cycles. With its default settings the
        # collector would walk through all of MLflow's objects again and again.
        gc.freeze()
        gc.set_threshold(100_000)
        # A request takes the interpreter's lock many times, and waits this long for a busy thread.
        sys.setswitchinterval(0.001)
        watchers = [asyncio.create_task(self._follow(part, task)) for part, task in first.items()]
        try:
            yield {"service": self}  # ASGI's lifespan state, in which the protocol finds it
        finally:
            for watcher in watchers:
                watcher.cancel()
            await asyncio.gather(*watchers, return_exceptions=True)
            self.request_log.flush()
            self.models.close()
            await self.audit.close()
            self.database.dispose()

    def _report(self, ask: Callable[..., Result], *arguments: object) -> Result:
        try:
            with database_errors():
                return ask(self.database, *arguments)
        except UnavailableError:
            self._failed_reports += 1
            raise

    async def _keep_up(self) -> None:
        await self.audit.check()
        if "database" not in self.health.causes:
            with database_errors():
                metrics.audit_log_bytes.set(await self._queries.run(size_in_bytes, self.database))
                await self._queries.run(receipts.forget_expired, self.database)
                await self._queries.run(launches.forget_expired, self.database)

    async def _follow(self, part: str, first: Awaitable[None]) -> None:
        await first
        while True:
            await asyncio.sleep(self.settings.poll_seconds)
            await self._check(part)

    async def _check(self, part: str) -> None:
        try:
            await self._checks[part]()
        except Exception as error:  # noqa: BLE001 - what is loaded goes on being served
            self.health.note(part, error)
        else:
            self.health.clear(part)
