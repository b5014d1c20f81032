"""Does concurrent callers' work together."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

from schemas.errors import UnavailableError
from service.runtime.waiting import Waited, current_wait

Item = TypeVar("Item")
Result = TypeVar("Result")

_Member: TypeAlias = tuple[Any, asyncio.Future[Any], Waited]

FULL_GROUP = 128
TURNS_TO_JOIN = 3


async def let_others_run() -> None:
    """Pauses long work for as many turns of the loop as a small request needs."""
    for _ in range(4 * TURNS_TO_JOIN):
        await asyncio.sleep(0)


class MicroBatcher(Generic[Item, Result]):
    """Hands `work` one group at a time: whatever arrived while it was busy with the last.

    Nothing waits for a timer, so a lone caller is served at once, and groups grow with the load.
    `work` returns one result for each item, in order. If it raises `UnavailableError`, the whole
    group fails. After any other error each item is tried alone, so one bad item fails no other.
    A group has as long to wait as the member that has least left.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], Awaitable[Sequence[Any]]],
        *,
        gathers: bool = False,
        then: "MicroBatcher[Any, Result] | None" = None,
        undo: Callable[[Item], None] = lambda _: None,
    ) -> None:
        """If it `gathers`, a group also takes in requests that have only just arrived.

        With `then`, the results are that batcher's items, and only the time there is a wait.
        `undo` gets each item whose work was done after its caller had given up.
        """
        self._work, self._gathers, self._then, self._undo = work, gathers, then, undo
        self._waiting: list[_Member] = []
        self._since = 0.0
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        """Cancelling the future withdraws an item whose turn has not come."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._next_group().append((item, future, current_wait.get() or Waited()))
        return future

    async def stop(self) -> None:
        """Cancels the work that is under way. For when no caller is left."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    def _next_group(self) -> list[_Member]:
        if not self._waiting:
            self._since = time.monotonic()
        if self._task is None:
            # The work belongs to no one request, and must not log under this one's id.
            self._task = asyncio.create_task(self._drain(), context=contextvars.Context())
        return self._waiting

    async def _drain(self) -> None:
        try:
            while self._waiting:
                if self._gathers:
                    await self._gather()
                group, self._waiting = self._waiting, []
                longest = max(waited.seconds for _, _, waited in group)
                current_wait.set(shared := Waited(longest + time.monotonic() - self._since))
                await self._serve(group)
                for _, _, waited in () if self._then else group:
                    waited.seconds = shared.seconds
        finally:
            self._waiting.clear()
            self._task = None

    async def _gather(self) -> None:
        """Requests that have already reached this machine need a few turns of the loop to join."""
        size = 0
        while size < len(self._waiting) < FULL_GROUP:
            size = len(self._waiting)
            for _ in range(TURNS_TO_JOIN):
                await asyncio.sleep(0)

    async def _serve(self, group: list[_Member]) -> None:
        if not (group := [each for each in group if not each[1].done()]):
            return
        items, futures, waits = zip(*group, strict=True)
        try:
            results = await self._work(list(items))
        except Exception as error:  # noqa: BLE001 - each caller raises it
            is_shared = len(group) == 1 or isinstance(error, UnavailableError)
            for member, future in zip(group, futures, strict=True):
                if not is_shared:
                    await self._serve([member])
                elif not future.done():
                    future.set_exception(error)
            return
        if self._then:
            self._then._next_group().extend(zip(results, futures, waits, strict=True))
            return
        for item, future, result in zip(items, futures, results, strict=True):
            if future.done():
                self._undo(item)
            else:
                future.set_result(result)
