"""What tests need from the machine they run on."""

import os
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import pytest

Found = TypeVar("Found")

# For every process that a test starts. The tests' own workers already fill the cores.
QUICK_PROCESSES = {
    "CORISK_DRAIN_SECONDS": "0",
    "LOKY_MAX_CPU_COUNT": "1",
    # Or glibc gives back each large array's pages, and faults them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": str(Path(__file__).with_name("startup")),
}


def lacking(what: str) -> NoReturn:
    """Skips the test by name. CI installs everything, so there it is a failure."""
    verdict = pytest.fail if os.environ.get("CI") else pytest.skip
    verdict(f"needs {what}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(look: Callable[[], Found], seconds: float = 180) -> Found:
    """The first true result. The deadline only ends a hang, so it allows for a busy machine."""
    start = time.monotonic()
    while not (found := look()):
        waited = time.monotonic() - start
        assert waited < seconds, f"gave up waiting after {seconds} s"
        # Less often as the wait grows, since looking takes from what is waited for.
        time.sleep(min(0.05 + waited / 50, 0.5))
    return found
