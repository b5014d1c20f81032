"""Runs independent fits on this machine's cores or on a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from pipelines.evaluation.progress import Progress
from schemas.errors import UserError

Result = TypeVar("Result")

# Worker processes take seconds to import their libraries, so short jobs stay in this one.
WORTH_WORKERS_SECONDS = 8.0
TRIAL_SECONDS = 1.0
PARENT_CHECK_SECONDS = 0.5


class _Warned(NamedTuple):
    """A library's warning without its text, which can quote patients' values."""

    name: str
    # The built-in class that it descends from, so that the usual filters apply.
    category: type[Warning]
    filename: str
    line: int


class Workers:
    """Every task runs on one thread, so that its result does not depend on where it ran."""

    def __init__(self, progress: Progress | None = None, *, on_cluster: bool = False) -> None:
        self.progress = progress or Progress()
        self._on_cluster = self._spread = on_cluster
        self._warned: set[_Warned] = set()

    def map(self, label: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """The tasks' results, in order. Each warning that they raised is raised here, once."""
        finished = list(self.progress.track(label, self._run(tasks), len(tasks)))
        new = {each for _, warned in finished for each in warned} - self._warned
        self._warned |= new
        for name, category, filename, line in new:
            text = f"{name} during a fit. Its text is withheld, as it could quote a patient."
            warnings.warn_explicit(text, category, filename, line)
        return [result for result, _ in finished]

    def _run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[tuple[Result, set[_Warned]]]:
        started, done = time.process_time(), 0
        while done < len(tasks) and not self._spread:
            yield _run_alone(tasks[done])
            done += 1
            spent = time.process_time() - started
            ahead = spent / done * (len(tasks) - done)
            self._spread = spent > TRIAL_SECONDS and ahead > WORTH_WORKERS_SECONDS
        if done < len(tasks):
            local = {"initializer": end_with_parent, "initargs": (os.getpid(),)}
            # Without `max_nbytes`, joblib would pass patients' rows through temporary files.
            parallel = joblib.Parallel(
                -1, return_as="generator", max_nbytes=None, **({} if self._on_cluster else local)
            )
            yield from parallel(joblib.delayed(_run_alone)(task) for task in tasks[done:])


def _run_alone(task: Callable[[], Result]) -> tuple[Result, set[_Warned]]:
    with (
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        result = task()
    return result, {
        _Warned(each.category.__name__, _built_in(each.category), each.filename, each.lineno)
        for each in caught
    }


def _built_in(category: type[Warning]) -> type[Warning]:
    return next(
        kind
        for kind in category.__mro__
        if kind.__module__ == "builtins" and issubclass(kind, Warning)
    )


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def end_with_parent(parent: int) -> None:
    """Ends this process when `parent` does. One that is killed cannot stop its own workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def start_workers(dask_scheduler: str | None = None, *, progress: bool = True) -> Iterator[Workers]:
    """Workers on the cluster at this address, or else on this machine."""
    with ExitStack() as stack:
        if dask_scheduler:
            stack.enter_context(_connect(dask_scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield Workers(Progress(progress), on_cluster=bool(dask_scheduler))


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise UserError('A cluster needs Dask; run pip install ".[dask]" in the corisk checkout.')
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {address}; check the address.") from None
