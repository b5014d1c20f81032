"""What another key sees while one floods the service, and a thousand connections sit idle.

python -m benchmarks.flood [--seconds N] [--postgresql]
"""

import argparse
import json
import os
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from multiprocessing import get_context
from selectors import EVENT_READ, DefaultSelector
from socket import create_connection

import httpx
import numpy as np
import psutil

from benchmarks.load import CLIENT_CORE, family_of
from benchmarks.serving import DATASET, empty_postgresql, patients, serving_corisk
from corisk.console import print_table
from service.access import keys
from service.database import open_database
from service.settings import ServiceSettings
from tests.support.charts import bundle, cholesterol, usual_chart

IDLE_CONNECTIONS = 1_000
# For each kind of body. Together they ask for more than one key's share of memory.
SENDERS = 3
P99_TARGET_MS = 100
MEMORY_TARGET_MB = 1_024
MODEL = f"/v1/models/{DATASET}"


def largest_bodies():
    """By kind: the path, and a body as large as the default limits allow."""
    limits = ServiceSettings()
    records = [r | {"subject": "x" * 200} for r in patients()[: limits.max_batch_records]]
    unknown = dict.fromkeys(map("{:x}".format, range(690_000)), 0)
    size = len(json.dumps({"resource": cholesterol(240, age=1000)})) + 2
    # All of them are of a code that the model reads, so none can be skipped.
    results = [
        cholesterol(240, age=1000 + n % 9000) for n in range(limits.max_bundle_bytes // size - 10)
    ]
    values = {"cigarettes_per_day": 5, "glucose": 90}
    bodies = {
        "batch": ("predict/batch", {"records": records}),
        "batch of bad records": ("predict/batch", {"records": [{}] * len(records)}),
        "record of unknown keys": ("predict/batch", {"records": [unknown]}),
        "bundle": ("fhir", {"bundle": bundle(usual_chart() + results), "values": values}),
    }
    return {
        kind: (f"{MODEL}/{path}", json.dumps(body).encode())
        for kind, (path, body) in bodies.items()
    }


def flood(url, key, bodies, until):
    """Sends each body again and again, heeding no Retry-After. Counts the replies."""

    def send(kind):
        path, body = bodies[kind]
        replies, headers = Counter(), {"Authorization": f"Bearer {key}"}
        with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
            while time.time() < until:
                replies[kind, client.post(path, content=body).status_code] += 1
        return replies

    os.nice(10)  # the client that is being timed shares this core
    with ThreadPoolExecutor(SENDERS * len(bodies)) as pool:
        return sum(pool.map(send, list(bodies) * SENDERS), Counter())


def sit_idle(port, until):
    """Keeps silent connections open, and replaces each that the service drops."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2 * IDLE_CONNECTIONS), most))
    with DefaultSelector() as idle:
        while time.time() < until:
            for _ in range(IDLE_CONNECTIONS - len(idle.get_map())):
                idle.register(create_connection(("127.0.0.1", port)), EVENT_READ)
            for dropped, _ in idle.select(0.2):
                idle.unregister(dropped.fileobj).fileobj.close()


def megabytes(pid):
    total = 0
    for member in family_of(pid):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_info().rss
    return total / 2**20


def watch(server, until):
    """Predicts a hundred times a second at most. Returns latencies in ms, statuses, and peak MB."""
    latencies, statuses, peak = [], Counter(), 0
    for number, record in enumerate(cycle(patients())):
        if time.time() > until:
            break
        started = time.perf_counter()
        statuses["prediction", server.predict(record, DATASET).status_code] += 1
        latencies.append(1000 * (time.perf_counter() - started))
        if number % 5 == 0:
            statuses["readiness", server.get("/health/ready").status_code] += 1
            peak = max(peak, megabytes(server.process.popen.pid))
        time.sleep(0.01)
    return np.array(latencies), statuses, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--postgresql", action="store_true", help="in place of SQLite")
    options, bodies = parser.parse_args(), largest_bodies()
    with ExitStack() as stack:
        url = stack.enter_context(empty_postgresql()) if options.postgresql else None
        server = stack.enter_context(serving_corisk("additive", url))
        with open_database(server.settings) as database:
            key = keys.add(database, "flood")
        os.sched_setaffinity(0, {CLIENT_CORE})
        quiet = watch(server, time.time() + 3)
        others = stack.enter_context(ProcessPoolExecutor(2, get_context("fork")))
        until = time.time() + options.seconds
        idling = others.submit(sit_idle, server.base_url.port, until)
        flooding = others.submit(flood, server.url, key, bodies, until)
        latencies, statuses, peak = flooded = watch(server, until)
        idling.result()
        replies = flooding.result()
    print_table(
        ["Another key", "Requests", "p50, ms", "p99, ms", "Slowest, ms", "Service's peak MB"],
        (
            (name, len(ms), *np.percentile(ms, [50, 99, 100]).round(1), round(memory))
            for name, (ms, _, memory) in {"Quiet": quiet, "In the flood": flooded}.items()
        ),
    )
    counts = sorted((statuses + replies).items())
    print_table(["Request", "Status", "Replies"], ((*kind, count) for kind, count in counts))
    targets = {
        f"p99 under {P99_TARGET_MS} ms": np.percentile(latencies, 99) < P99_TARGET_MS,
        "every prediction and readiness check a 200": {status for _, status in statuses} == {200},
        f"memory under {MEMORY_TARGET_MB:,} MB": peak < MEMORY_TARGET_MB,
    }
    if missed := [target for target, is_met in targets.items() if not is_met]:
        sys.exit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
