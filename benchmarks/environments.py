"""Peers run in environments of their own, since their pins clash with ours and each other's."""

import os
import subprocess
import venv
from pathlib import Path

from corisk.console import remark

REQUIREMENTS = Path(__file__).with_name("peers")
BENCH_DIR = Path(os.environ.get("CORISK_BENCH_DIR") or REQUIREMENTS.parents[1] / ".peers").resolve()


def peer_python(name: str) -> Path:
    """The interpreter that has `peers/NAME.txt` installed. Built once, in `BENCH_DIR`."""
    folder, requirements = BENCH_DIR / name, REQUIREMENTS / f"{name}.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        remark(f"Installing {name} in {folder}")
        venv.create(folder, with_pip=True, upgrade_deps=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "-r", str(requirements)]
        subprocess.run([python, "-m", "pip", *install], check=True)
        installed.write_text(requirements.read_text())
    return python
