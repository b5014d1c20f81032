"""Where blocking work is done, so that the event loop never waits for it."""

import asyncio
import multiprocessing
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from contextvars import copy_context
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from schemas.errors import UnavailableError, UserError
from service.http.problems import ProblemError, as_problem
from service.observability import logs

Result = TypeVar("Result")


class DeadlineError(UnavailableError):
    """A job was not done in time. If it had begun, it may yet finish."""


class Pool:
    """Threads for one kind of work, so that it queues behind no other kind.

    `name` starts the sentence that a caller gets after `seconds`, or when `most_waiting` jobs are
    under way already. Unlike an executor's threads, these do not keep the process from exiting.
    """

    def __init__(self, name: str, threads: int, seconds: float, most_waiting: int = 1000) -> None:
        self._name, self._seconds, self._most_waiting = name, seconds, most_waiting
        self._waiting = 0
        self._jobs: dict[Future[Any], Callable[[], Any]] = {}
        self._queue: SimpleQueue[Future[Any] | None] = SimpleQueue()
        self._turns: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._threads = [Thread(target=self._work, name=name, daemon=True) for _ in range(threads)]
        for thread in self._threads:
            thread.start()

    async def run(
        self, work: Callable[..., Result], *arguments: object, turn_of: Hashable = None
    ) -> Result:
        """Returns `work(*arguments)`. Jobs with the same `turn_of` run one after another."""
        if self._waiting >= self._most_waiting:
            raise UnavailableError(f"{self._name} is busy: try again shortly.")
        future: Future[Result] = Future()
        self._jobs[future] = partial(copy_context().run, work, *arguments)
        turn = self._turns[turn_of] if turn_of else nullcontext()
        self._waiting += 1
        try:
            # Not `wait_for`, which can swallow a cancellation and keep the service alive.
            async with asyncio.timeout(self._seconds), turn:
                self._queue.put(future)
                return await asyncio.wrap_future(future)
        except TimeoutError:
            raise DeadlineError(
                f"{self._name} did not answer within {self._seconds:g} seconds: try again shortly."
            ) from None
        finally:
            self._waiting -= 1
            self._jobs.pop(future, None)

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

    def _do(self, future: Future[Any] | None) -> bool:
        if future and (job := self._jobs.get(future)) and future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:  # noqa: BLE001 - `run` raises it
                future.set_exception(error)
        return future is not None


class ChildProcess:
    """A process of low priority, for work on a large body. It starts when it is first needed.

    A parser holds the interpreter's lock until it has finished, so in a thread it would stop every
    other request. Here, even running out of memory costs only the one request.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, work: Callable[[bytes], Result], body: bytes) -> Result:
        """Returns `work(body)`. It blocks, and is for one thread. `work` must be picklable."""
        if not (self._running and self._running[0].is_alive()):
            self._running = self._start()
        process, pipe = self._running
        with suppress(EOFError, OSError):
            pipe.send(work)
            pipe.send_bytes(body)
            if pipe.poll(self._seconds):
                result: Result | Exception = pipe.recv()
                if isinstance(result, Exception):
                    raise result
                return result
        process.kill()
        process.join()
        raise UnavailableError(
            "Reading the body took too much time or memory: send less, or try again shortly."
        )

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve_parent, args=(theirs,), daemon=True)
            process.start()
        return process, ours


def _serve_parent(pipe: Connection) -> None:
    """Ends when the parent does, however that happens, since the pipe then closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)
    logs.configure("warning")
    with suppress(EOFError, OSError, MemoryError):
        while True:
            pipe.send(_attempt(pipe.recv(), pipe.recv_bytes()))


def _attempt(work: Callable[[bytes], object], body: bytes) -> object:
    try:
        return work(body)
    except (UserError, ProblemError) as error:
        return error
    except MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - its stack cannot be sent to the parent
        logs.log.error("failed", logs.describe(error))
        return as_problem(error)
