"""A private folder that does not outlive this process, even one that is killed."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# The input ends when the other end of the pipe closes, as it does however its process ends.
_SWEEP = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For DuckDB, whose database and spilled rows need files with names."""
    with TemporaryDirectory(prefix="corisk-") as folder:
        command = [sys.executable, "-I", "-S", "-c", _SWEEP, folder]
        # In a session of its own, it escapes a signal to the whole group or from the terminal.
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
            yield Path(folder)
