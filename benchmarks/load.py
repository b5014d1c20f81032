"""Loads a server with wrk from another core."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

SERVER_CORE, CLIENT_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
CONNECTIONS = 32
WARM_UP_SECONDS = 1


class Load(NamedTuple):
    rate: float
    p50: float
    p99: float


@contextmanager
def on_core(core):
    """Processes started inside stay on that core, with all their threads and children."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def load(url, bodies, seconds, headers=(), connections=CONNECTIONS):
    """Replies a second, and latencies in ms. Fails unless every reply is a 200."""
    command = ["wrk", "--threads=1", f"--connections={connections}", "--timeout=60s"]
    command += [f"--script={Path(__file__).with_suffix('.lua')}"]
    command += [f"--header={header}" for header in headers]
    with NamedTemporaryFile("w") as file, on_core(CLIENT_CORE):
        file.writelines(f"{json.dumps(body)}\n" for body in bodies)
        file.flush()
        for duration in (WARM_UP_SECONDS, seconds):
            report = subprocess.check_output([*command, f"-d{duration}s", url, "--", file.name])
            totals = json.loads(report.splitlines()[-1])
            if totals["failed"]:
                raise RuntimeError(f"{url} did not answer every request with a 200: {totals}")
    return Load(totals["replies"] / totals["seconds"], totals["p50"], totals["p99"])
