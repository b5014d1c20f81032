"""Exporting and erasing a patient in a large SQLite audit log, while the service answers."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event

from benchmarks.testbed.audit import predict
from benchmarks.testbed.patients import records
from benchmarks.testbed.server import CORISK, environment_of, serving
from benchmarks.testbed.versions import new_home, stored_model
from corisk.console import print_table
from service.store.database import open_database

ROWS, PATIENTS, AT_ONCE = 3_000_000, 300_000, 100_000
CALLERS, REPEATS = 4, 15
_COPIES = f"""
WITH RECURSIVE numbers(n) AS (SELECT ?1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?2)
INSERT INTO predictions
SELECT printf('%08x-0000-7000-8000-%012x', n, n), created_at - {ROWS} + n, caller, request_id,
    channel, purpose, printf('patient-%06d', n % {PATIENTS}), model, version, sha256, probability,
    record, reply, NULL, NULL
FROM (SELECT * FROM predictions WHERE rowid = 1) CROSS JOIN numbers
"""


def fill(settings):
    predict(settings, stored_model(), records()[:1])
    with open_database(settings) as database:
        for first in range(0, ROWS, AT_ONCE):
            with database.begin() as connection:
                connection.exec_driver_sql(_COPIES, (first, first + AT_ONCE))


def keep_asking(server, done):
    replies, record = [], records()[0]
    while not done.wait(0.01):
        reply = server.predict(record)
        replies.append((reply.status_code, reply.elapsed.total_seconds()))
    return replies


def seconds_for(settings, command, patient):
    """By the clock, and of the processor."""
    before = os.times()
    arguments = [*CORISK, "audit", command, f"--subject=patient-{patient:06}"]
    run = subprocess.run(arguments, env=environment_of(settings), check=True, capture_output=True)
    assert f" {ROWS // PATIENTS} predictions".encode() in run.stderr
    _, _, user, system, clock = (now - then for now, then in zip(os.times(), before, strict=True))
    return clock, user + system


def main():
    with TemporaryDirectory() as home:
        settings, done, rows = new_home(Path(home), stored_model()), Event(), []
        fill(settings)
        gigabytes = (settings.state_dir / "corisk.db").stat().st_size / 1e9
        with serving(settings) as server, ThreadPoolExecutor(CALLERS) as threads:
            callers = [threads.submit(keep_asking, server, done) for _ in range(CALLERS)]
            try:
                for command in ("export", "erase"):
                    times = [seconds_for(settings, command, 997 * i) for i in range(REPEATS)]
                    for kind, own in zip(("clock", "CPU"), zip(*times, strict=True), strict=True):
                        rows.append((f"{command}, {kind}", f"{median(own):.1f}", f"{max(own):.1f}"))
            finally:
                done.set()
            statuses, waits = zip(*(each for c in callers for each in c.result()), strict=True)
    rows.append(("a prediction", f"{median(waits):.3f}", f"{max(waits):.3f}"))
    failed = sum(status != 200 for status in statuses)
    title = f"{ROWS:,} rows in {gigabytes:.1f} GB. {failed} of {len(waits):,} predictions failed"
    print_table(["Wait", "Median s", "Longest s"], rows, title)


if __name__ == "__main__":
    main()
