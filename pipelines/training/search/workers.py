"""Runs independent tasks on this machine's cores or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache, partial
from importlib.util import find_spec
from typing import NamedTuple, Self, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from pipelines.training.search.progress import Progress
from schemas.errors import UserError

Result = TypeVar("Result")

# A worker takes seconds to import its libraries, so tasks start in this process. After the trial,
# they go to workers if those that are left would take longer than that.
TRIAL_SECONDS = 1.0
WORTH_WORKERS_SECONDS = 8.0
PARENT_CHECK_SECONDS = 0.5

_thread_pools = cache(ThreadpoolController)


class _Warned(NamedTuple):
    """A library's warning without its text, which can quote patients' values."""

    name: str
    # The built-in class that it descends from, so that the usual filters apply.
    category: type[Warning]
    filename: str
    line: int

    @classmethod
    def of(cls, caught: warnings.WarningMessage) -> Self:
        kinds = (kind for kind in caught.category.__mro__ if issubclass(kind, Warning))
        built_in = next(kind for kind in kinds if kind.__module__ == "builtins")
        return cls(caught.category.__name__, built_in, caught.filename, caught.lineno)


class Workers:
    """Every task runs on one thread, so that its result does not depend on where it ran."""

    def __init__(self, progress: Progress | None = None, *, on_cluster: bool = False) -> None:
        self.progress = progress or Progress()
        self._on_cluster = self._spread = on_cluster
        self._warned: set[_Warned] = set()

    def map(self, label: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """The tasks' results, in order. Each warning that they raised is raised here, once."""
        return self.map_lazily(label, tasks, len(tasks))

    def map_lazily(
        self, label: str, tasks: Iterable[Callable[[], Result]], total: int
    ) -> list[Result]:
        """As `map`, for tasks too large to hold at once: each is made shortly before it runs."""
        with closing(self._run(tasks, total)) as running:
            finished = list(self.progress.track(label, running, total))
        new = {each for _, warned in finished for each in warned} - self._warned
        self._warned |= new
        for name, category, filename, line in new:
            text = f"{name} during a fit. Its text is withheld, as it could quote a patient."
            warnings.warn_explicit(text, category, filename, line)
        return [result for result, _ in finished]

    def _run(
        self, tasks: Iterable[Callable[[], Result]], total: int
    ) -> Generator[tuple[Result, set[_Warned]], None, None]:
        jobs, done = (partial(_run_alone, task) for task in tasks), 0
        started = time.process_time()
        while done < total and not self._spread:
            yield next(jobs)()
            done += 1
            spent, left = time.process_time() - started, total - done
            is_long = spent > TRIAL_SECONDS and spent / done * left > WORTH_WORKERS_SECONDS
            self._spread = is_long and left > 1 and joblib.cpu_count() > 1
        if done < total:
            local = {"initializer": _end_with_parent, "initargs": (os.getpid(),)}
            # Without `max_nbytes`, joblib would pass patients' rows through temporary files.
            parallel = joblib.Parallel(
                -1, return_as="generator", max_nbytes=None, **({} if self._on_cluster else local)
            )
            yield from parallel(joblib.delayed(job)() for job in jobs)


def _end_with_parent(parent: int) -> None:
    """A parent that is killed cannot stop its own workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops it, with no traceback
    threading.Thread(target=watch, daemon=True).start()


def _run_alone(task: Callable[[], Result]) -> tuple[Result, set[_Warned]]:
    with (
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        result = task()
    return result, set(map(_Warned.of, caught))


@contextmanager
def start_workers(dask_scheduler: str | None = None, *, progress: bool = True) -> Iterator[Workers]:
    """Workers on the cluster at this address, or else on this machine."""
    if not dask_scheduler:
        yield Workers(Progress(progress))
        return
    if find_spec("distributed") is None:
        raise UserError('A cluster needs Dask; run pip install ".[dask]" in the corisk checkout.')
    from distributed import Client

    try:
        client = Client(dask_scheduler, timeout=10)
    except (OSError, ValueError):
        fault = f"No Dask scheduler answers at {dask_scheduler}; check the address."
        raise UserError(fault) from None
    with client, joblib.parallel_config(backend="dask"):
        yield Workers(Progress(progress), on_cluster=True)
