"""Runs a corisk command as a user does, and measures it."""

import json
import os
import sys
import time
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    seconds: float
    # The peak of all its processes together.
    megabytes: float
    output: bytes

    @property
    def json(self):
        return json.loads(self.output)


def measure(home, *arguments):
    command = [sys.executable, "-m", "corisk", *map(str, arguments)]
    environment = os.environ | {"CORISK_HOME": str(home), "MLFLOW_TRACKING_URI": ""}
    with TemporaryFile() as output, TemporaryFile() as remarks:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, env=environment, stdout=output, stderr=remarks)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - started
        output.seek(0)
        remarks.seek(0)
        if process.returncode:
            raise RuntimeError(remarks.read().decode())
        return Measured(seconds, peak / 2**20, output.read())
