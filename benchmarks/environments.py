"""Peers run in environments of their own, since their pins clash with ours and each other's."""

import os
import subprocess
import venv
from pathlib import Path

from corisk.console import remark

REQUIREMENTS = Path(__file__).with_name("peers")


def peer_python(name: str) -> Path:
    """The interpreter that has `peers/NAME.txt` installed. Built once, under $CORISK_BENCH_DIR."""
    root = Path(os.environ.get("CORISK_BENCH_DIR") or Path(__file__).parents[1] / ".peers")
    folder, requirements = root.resolve() / name, REQUIREMENTS / f"{name}.txt"
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        remark(f"Installing {name} in {folder}")
        venv.create(folder, with_pip=True)
        install = ["install", "--quiet", "--disable-pip-version-check", "-r", str(requirements)]
        subprocess.run([python, "-m", "pip", *install], check=True)
        installed.write_text(requirements.read_text())
    return python
