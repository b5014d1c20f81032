"""The one limit on how long a request waits for the database and the registry."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

from msgspec import Struct

from schemas.errors import UnavailableError

# For all of a request's waits together. Its own work, such as scoring a batch, is not a wait.
WAIT_SECONDS = 9


class DeadlineError(UnavailableError):
    """A job was not done in time. If it had begun, it may yet finish."""


class Waited(Struct, gc=False):
    """How long a request has waited so far."""

    seconds: float = 0


# Outside a request it is None, and each wait has the whole time.
current_wait: ContextVar[Waited | None] = ContextVar("current_wait", default=None)


@asynccontextmanager
async def within(name: str, seconds: float = WAIT_SECONDS) -> AsyncIterator[None]:
    """Cancels the block once the request has waited `seconds` in all.

    It then raises a `DeadlineError` that starts with `name`.
    """
    waited, began = current_wait.get() or Waited(), time.monotonic()
    before = waited.seconds
    try:
        # Not `wait_for`, which can swallow a cancellation and keep the service alive.
        async with asyncio.timeout(seconds - before):
            yield
    except TimeoutError:
        raise DeadlineError(f"{name} did not answer in time: try again shortly.") from None
    finally:
        waited.seconds = before + time.monotonic() - began


class RequestQueue:
    """Requests take turns, and each one's waits count against those behind it too."""

    def __init__(self) -> None:
        self._lock, self._seconds = asyncio.Lock(), 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        waited, earlier, joined = current_wait.get() or Waited(), self._seconds, time.monotonic()
        async with self._lock:
            waited.seconds += min(self._seconds - earlier, time.monotonic() - joined)
            before = waited.seconds
            try:
                yield
            finally:
                self._seconds += waited.seconds - before
