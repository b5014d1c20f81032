"""Runs the named benchmarks, or all of them, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

from corisk.console import remark

# A benchmark is a module of this folder that has a `main`.
BENCHMARKS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("[a-z]*.py")
    if "\ndef main(" in path.read_text()
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
names = parser.parse_args().names or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"there is no {min(unknown)!r}: choose from {', '.join(BENCHMARKS)}")

failed = []
for name in names:
    remark(f"== {name}")
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
if failed:
    sys.exit(f"Failed: {', '.join(failed)}")
