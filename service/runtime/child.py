"""Work on a large body, in a process of its own."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from schemas.errors import UnavailableError, UserError
from service.runtime import logs
from service.runtime.problems import ProblemError, as_problem

Result = TypeVar("Result")


class ChildProcess:
    """A process of low priority, for work on a large body. It starts when it is first needed.

    A parser holds the interpreter's lock until it has finished, so in a thread it would stop every
    other request. Here, even running out of memory costs only the one request.
    """

    def __init__(self) -> None:
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, work: Callable[[bytes], Result], body: bytes) -> Result:
        """Returns `work(body)`. It blocks, and is for one thread. `work` must be picklable."""
        if not (self._running and self._running[0].is_alive()):
            self._running = self._start()
        process, pipe = self._running
        with suppress(EOFError, OSError):
            pipe.send(work)
            pipe.send_bytes(body)
            result: Result | Exception = pipe.recv()
            if isinstance(result, Exception):
                raise result
            return result
        process.kill()
        process.join()
        raise UnavailableError(
            "Reading the body took too much memory: send less, or try again shortly."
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
