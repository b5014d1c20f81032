"""Each command on a usual input and on ten times as much, beside an earlier release.

python -m benchmarks.commands [--rounds N] [--sizes N ...]

CORISK_RELEASE names the `corisk` command of the release to compare with.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import pandas as pd

from benchmarks.testbed.machine import free_port
from benchmarks.testbed.server import environment_of, running, status_of
from corisk.console import print_table
from scoring.storage.settings import Settings

# For each row of the table: answers in the audit log, and patients in an export.
ANSWERS, CHARTS = 10, 0.1
INPUTS = ["age", "sex", "smoker", "sbp", "chol", "hdl"]
_OUTCOME = "--target status --positive event --competing death --time years"
_INIT = f"init clinic --data ../table.csv {_OUTCOME} --horizon 10 --group id --force"
# In the order of a round. `{new}` is the version that the round trains.
SHARED = {
    "--help": "--help",
    "init": f"{_INIT} --exclude hospital,deprivation,entered",
    "train --preset quick": "train clinic --preset quick",
    "promote": "promote clinic {new} --force",
    "rollback": "rollback clinic --force",
    "models": "models",
    "describe": "describe clinic",
    "corisk.load": "python import corisk; corisk.load('clinic')",
    "score": "score clinic ../other.csv -o scored.csv",
    "validate": "validate clinic ../other.csv",
    "monitor": "monitor clinic",
    "audit export": "audit export -o audit{new}.jsonl",
    "keys list": "keys list",
    "backup": "backup ../backup",
}
NEW = {
    "example": "example --patients {rows} -o example{new}.csv",
    "export": "export clinic clinic{new}.corisk",
    "register --file": "register copy{new} --file clinic{new}.corisk",
    "withdraw": "withdraw copy{new}",
    "extract, FHIR": "extract ../fhir -o fhir.csv --as-of 2025-12-31",
    "extract, OMOP": "extract ../omop -o omop.csv --as-of 2025-12-31",
    "score esc-lipids": "score esc-lipids fhir.csv -o worklist.csv",
    "outcomes": "outcomes clinic ../outcomes{new}.csv",
    "audit erase": "audit erase --subject 0-{new}",
    "audit removals": "audit removals",
}


class Install:
    """One release's `corisk` command, with a home folder of its own."""

    def __init__(self, command, home):
        self.command, self.home = Path(command), home
        self.environment = environment_of(Settings(home=home), region="moderate")
        home.mkdir()

    def seconds(self, line):
        command = [self.command, *shlex.split(line)]
        if line.startswith("python "):
            command = [self.command.with_name("python"), "-c", line.removeprefix("python ")]
        started = time.perf_counter()
        done = subprocess.run(command, env=self.environment, cwd=self.home, capture_output=True)
        if done.returncode:
            raise RuntimeError(f"{line}: {done.stderr.decode()}")
        return time.perf_counter() - started

    def answer(self, records):
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        adding = [self.command, "keys", "add", "ward"]
        key = subprocess.run(adding, env=self.environment, capture_output=True, text=True).stdout
        with running([self.command, "serve", f"--port={port}"], self.environment) as server:
            server.wait_until(lambda: status_of(f"{url}/health/ready") == 200)
            for first in range(0, len(records), 5_000):
                httpx.post(
                    f"{url}/v1/models/clinic/predict/batch",
                    json={"records": records[first : first + 5_000]},
                    headers={"Authorization": f"Bearer {key.strip()}"},
                    timeout=60,
                ).raise_for_status()


def prepare(folder, rows):
    """This install, and the release's if there is one, each with a model that has answered."""
    installs = [ours := Install(Path(sys.executable).with_name("corisk"), folder / "this")]
    if release := os.environ.get("CORISK_RELEASE"):
        installs.append(Install(release, folder / "release"))
    for seed, name in enumerate(("table", "other")):
        ours.seconds(f"example --patients {rows} --seed {seed} -o ../{name}.csv")
    for layout in ("fhir", "omop"):
        ours.seconds(f"example --patients {rows * CHARTS:.0f} --layout {layout} -o ../{layout}")
    ours.seconds("register esc-lipids")
    other = pd.read_csv(folder / "other.csv")
    other.assign(id="other-" + other["id"]).to_csv(folder / "other.csv", index=False)
    answered = pd.concat(
        other[INPUTS].assign(subject=f"{copy}-" + other.index.astype(str))
        for copy in range(ANSWERS)
    )
    for turn, subjects in enumerate(np.array_split(answered["subject"].to_numpy(), ANSWERS)):
        news = {"subject": subjects, "status": "censored", "status_date": pd.Timestamp.now().date()}
        pd.DataFrame(news).to_csv(folder / f"outcomes{turn + 2}.csv", index=False)
    for install in installs:
        install.seconds(SHARED["init"])
        install.seconds(SHARED["train --preset quick"])
        install.answer(answered.to_dict("records"))
    return installs


def timed(rows, rounds):
    """By command and round, this install's seconds and then the release's."""
    times = defaultdict(list)
    with TemporaryDirectory() as folder:
        installs = prepare(Path(folder), rows)
        # The new commands come last, or their outcomes and versions would weigh on one side only.
        for commands, sides in ((SHARED, installs), (NEW, installs[:1])):
            for turn, (label, line) in product(range(rounds), commands.items()):
                own = {}
                for install in reversed(sides) if turn % 2 else sides:
                    shutil.rmtree(Path(folder, "backup"), ignore_errors=True)
                    own[install] = install.seconds(line.format(new=turn + 2, rows=rows))
                times[label].append([own[install] for install in sides])
    return {label: np.array(each) for label, each in times.items()}


def figures(times):
    ratio = f"{np.median(times[:, 0] / times[:, 1]):.2f}" if times.shape[1] > 1 else ""
    return f"{np.median(times[:, 0]):.2f}", ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, ANSWERS + 1))
    parser.add_argument("--sizes", type=int, nargs="+", default=[4_000, 40_000], help="in rows")
    options = parser.parse_args()
    sizes = [timed(rows, options.rounds) for rows in options.sizes]
    header = [text for rows in options.sizes for text in (f"{rows:,} rows, s", "Over the release")]
    rows = [(label, *(x for size in sizes for x in figures(size[label]))) for label in sizes[0]]
    print_table(["Command", *header], rows, f"Medians of {options.rounds} rounds")


if __name__ == "__main__":
    main()
