"""The running service, apart from any way of reaching it."""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from schemas.errors import UserError
from service.access.issuers import Issuers
from service.access.keys import KeyRing
from service.access.rates import RateLimiter
from service.audit import AuditWriter
from service.database import connect, database_errors
from service.models import Models
from service.observability import metrics
from service.observability.logs import RequestLog, describe, log
from service.prediction.predictor import Predictor
from service.settings import ServiceSettings

Result = TypeVar("Result")

# How long a start waits for the registry before it serves the local copies.
FIRST_LOOK_SECONDS = 10


class Service:
    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.database = connect(settings)
        self.keys = KeyRing(self.database)
        self.issuers = Issuers(settings)
        self.request_log = RequestLog()
        self.rates = RateLimiter(settings.rate_limit)
        self.models = Models(settings, self.database)
        self._audit = AuditWriter(self.database)
        self._predictor = Predictor(self._audit)
        self.predict = self._predictor.predict
        self.predict_batch = self._predictor.predict_batch
        # What is wrong with the database or the registry, if anything.
        self.troubles: dict[str, str] = {}

    async def query(self, ask: Callable[..., Result], *arguments: object) -> Result:
        """Calls `ask(database, *arguments)` without holding up other requests."""
        with database_errors():
            return await asyncio.to_thread(ask, self.database, *arguments)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Follows the keys and the registry for as long as it lasts."""
        parts = {"database": self.keys.refresh, "registry": self.models.refresh}
        tasks = {part: asyncio.create_task(self._look(part, look)) for part, look in parts.items()}
        await asyncio.wait(tasks.values(), timeout=FIRST_LOOK_SECONDS)
        # Replies make many short-lived objects and no cycles. With its default settings the
        # collector would walk through all of MLflow's objects again and again.
        gc.freeze()
        gc.set_threshold(100_000)
        watchers = [asyncio.create_task(self._follow(p, parts[p], tasks[p])) for p in parts]
        try:
            yield
        finally:
            for watcher in watchers:
                watcher.cancel()
            await asyncio.gather(*watchers, return_exceptions=True)
            self.request_log.flush()
            self.models.close()
            self._predictor.close()
            self._audit.close()
            self.database.dispose()

    async def _follow(
        self, part: str, look: Callable[[], Awaitable[None]], first: Awaitable[None]
    ) -> None:
        await first
        while True:
            await asyncio.sleep(self.settings.poll_seconds)
            await self._look(part, look)

    async def _look(self, part: str, look: Callable[[], Awaitable[None]]) -> None:
        try:
            await look()
        except Exception as error:  # noqa: BLE001 - what is loaded goes on being served
            metrics.failures.labels(part).inc()
            foreseen = isinstance(error, UserError)
            if part not in self.troubles:
                cause = {"cause": str(error)} if foreseen else describe(error)
                log.error(f"{part} unavailable", cause)
            self.troubles[part] = str(error) if foreseen else type(error).__name__
        else:
            if self.troubles.pop(part, None):
                log.warning(f"{part} available again")
