"""Threads for blocking work, so that the event loop never waits for it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from schemas.errors import UnavailableError
from service.runtime.waiting import WAIT_SECONDS, within

Result = TypeVar("Result")


class Pool:
    """Threads for one kind of work, so that it queues behind no other kind.

    `name` starts the sentence that a caller gets once it has waited `seconds`, or when
    `most_waiting` jobs are under way already. Work that only computes is given no `seconds`.
    Unlike an executor's threads, these do not keep the process from exiting.
    """

    def __init__(
        self,
        name: str,
        threads: int,
        seconds: float | None = WAIT_SECONDS,
        most_waiting: int = 1000,
    ) -> None:
        self._name, self._seconds, self._most_waiting = name, seconds, most_waiting
        # Apart from the queue, so that a job that is given up frees its arguments at once.
        self._jobs: dict[asyncio.Future[Any], tuple[float, Callable[[], Any]]] = {}
        self._queue: SimpleQueue[asyncio.Future[Any] | None] = SimpleQueue()
        self._turns: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._threads = [Thread(target=self._work, name=name, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    async def run(
        self, work: Callable[..., Result], *arguments: object, turn_of: Hashable = None
    ) -> Result:
        """Returns `work(*arguments)`. Jobs with the same `turn_of` run one after another."""
        if len(self._jobs) >= self._most_waiting:
            raise UnavailableError(f"{self._name} is busy: try again shortly.")
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._jobs[future] = time.monotonic(), partial(copy_context().run, work, *arguments)
        turn = self._turns[turn_of] if turn_of else nullcontext()
        try:
            async with within(self._name, self._seconds) if self._seconds else nullcontext(), turn:
                self._queue.put(future)
                return await future
        finally:
            del self._jobs[future]

    @property
    def longest_wait(self) -> float:
        """For how many seconds the oldest job's caller has waited."""
        return next((time.monotonic() - began for began, _ in self._jobs.values()), 0)

    def close(self, seconds: float = 0) -> bool:
        """Lets the threads end once they are free. Returns whether each did within `seconds`."""
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join(seconds)
        return not any(thread.is_alive() for thread in self._threads)

    def _work(self) -> None:
        while self._do(self._queue.get()):
            pass

    def _do(self, future: asyncio.Future[Any] | None) -> bool:
        """A call of its own, so that an idle thread holds nothing of its last job."""
        if future and (job := self._jobs.get(future)):
            try:
                settle = partial(future.set_result, job[1]())
            except Exception as error:  # noqa: BLE001 - `run` raises it
                settle = partial(future.set_exception, error)
            with suppress(RuntimeError):  # the loop has closed meanwhile
                future.get_loop().call_soon_threadsafe(_unless_given_up, future, settle)
        return future is not None


def _unless_given_up(future: asyncio.Future[Any], settle: Callable[[], None]) -> None:
    if not future.done():
        settle()
