import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from sklearn.exceptions import ConvergenceWarning

from pipelines.evaluation.workers import Workers
from tests.support.machine import eventually

SPREADS = """
import os, time
from pipelines.evaluation import workers
workers.WORTH_WORKERS_SECONDS = workers.TRIAL_SECONDS = -1
def wait():
    print(os.getpid(), flush=True)
    time.sleep(600)
workers.Workers().map("Waiting", [os.getpid, wait, wait])
"""


def test_a_librarys_warning_is_passed_on_once_and_without_its_text():
    def task():
        warnings.warn("No convergence at 913.4817", ConvergenceWarning, stacklevel=1)
        return 1

    with pytest.warns(UserWarning, match="^ConvergenceWarning during a fit") as caught:
        assert Workers().map("Fitting", [task, task]) == [1, 1]
    [warning] = caught
    assert "913" not in str(warning.message)


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "State:\tZ" not in status.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_when_their_parent_is_killed(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    command = [sys.executable, "-c", SPREADS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
    eventually(lambda: not is_running(worker))
