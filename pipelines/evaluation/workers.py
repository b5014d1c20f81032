"""Runs independent fits on this machine's cores or on a Dask cluster, and shows progress."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from threadpoolctl import ThreadpoolController

from schemas.errors import UserError

Result = TypeVar("Result")

# Worker processes take seconds to import their libraries, so short jobs stay in this one.
WORTH_WORKERS_SECONDS = 8.0
TRIAL_SECONDS = 1.0


class Workers:
    """Every task runs on one thread, so that its result does not depend on where it ran."""

    def __init__(self, progress: Progress | None = None, *, on_cluster: bool = False) -> None:
        self._progress = progress or Progress(disable=True)
        self._spread = on_cluster

    def map(self, label: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        bar = self._progress.add_task(label, total=len(tasks))
        results = []
        for result in self._run(tasks):
            results.append(result)
            self._progress.advance(bar)
        return results

    def _run(self, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        started, done = time.process_time(), 0
        while done < len(tasks) and not self._spread:
            yield run_alone(tasks[done])
            done += 1
            spent = time.process_time() - started
            ahead = spent / done * (len(tasks) - done)
            self._spread = spent > TRIAL_SECONDS and ahead > WORTH_WORKERS_SECONDS
        if done < len(tasks):
            # Without `max_nbytes`, joblib would pass patients' rows through temporary files.
            parallel = joblib.Parallel(n_jobs=-1, return_as="generator", max_nbytes=None)
            yield from parallel(joblib.delayed(run_alone)(task) for task in tasks[done:])


def run_alone(task: Callable[[], Result]) -> Result:
    # Libraries' warnings can quote the data, and a poor fit shows in its held-out loss.
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
        return task()


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def start_workers(dask_scheduler: str | None = None) -> Iterator[Workers]:
    progress = Progress(
        "{task.description:<24}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    with ExitStack() as stack:
        if dask_scheduler:
            stack.enter_context(_connect(dask_scheduler))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield Workers(stack.enter_context(progress), on_cluster=bool(dask_scheduler))


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise UserError('A cluster needs Dask; run pip install ".[dask]" in the corisk checkout.')
    from distributed import Client

    try:
        return Client(address, timeout=10)
    except (OSError, ValueError):
        raise UserError(f"No Dask scheduler answers at {address}; check the address.") from None
