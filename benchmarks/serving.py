"""corisk with everything on against other model servers: one core each, the same patients.

python -m benchmarks.serving [logistic] [forest] [explained-forest] [--seconds N]
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from itertools import product
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tests.support.server import serving

from benchmarks.environments import BENCH_DIR
from benchmarks.load import SERVER_CORE, load, on_core
from benchmarks.peer_servers import FASTAPI, FASTAPI_SHAP, MODEL_SERVERS, serving_peer
from corisk.console import print_table
from pipelines.tables import load_cohort
from schemas.catalogue import load_definition
from schemas.settings import Settings
from scoring.registry import Registry
from scoring.scorer import Scorer
from tests.support.patients import generate

DATASET = "framingham"
FEATURES = [
    *("sex", "age", "cigarettes_per_day", "hypertension", "diabetes", "total_cholesterol"),
    *("systolic_bp", "diastolic_bp", "bmi", "glucose"),
]
PREDICT = f"/v1/models/{DATASET}/predict"
PATIENTS, BATCH = 20_000, 1_000


def trained(model):
    """A home folder whose champion is that model. It is kept for later runs."""
    settings = Settings(home=BENCH_DIR / f"corisk-{model}")
    if DATASET not in Registry(settings).aliases():
        command = [sys.executable, "-m", "corisk", "train", DATASET, "--preset", "quick"]
        command += ["--model", model, "--selector", "none", "--features", ",".join(FEATURES)]
        environment = os.environ | {"CORISK_HOME": str(settings.home)}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    return settings


class Bench:
    def __init__(self, seconds):
        self.seconds = seconds
        settings = trained("additive")
        definition = load_definition(DATASET, settings)
        cohort = load_cohort(definition, settings)
        self.X, self.y = cohort.X[FEATURES].fillna(cohort.X.median()), cohort.y
        published = {(*definition.fields[name].columns, name)[0]: name for name in FEATURES}
        table = generate(DATASET, PATIENTS).rename(columns=published)
        self.records = table[FEATURES].to_dict("records")

    @contextmanager
    def corisk(self, model):
        """Yields a function that loads a server with default settings and an empty trail."""
        with TemporaryDirectory(dir=BENCH_DIR) as home:
            shutil.copytree(trained(model).mlruns_dir, Path(home, "mlruns"))
            with on_core(SERVER_CORE), serving(Settings(home=home)) as server:
                key = [f"Authorization: Bearer {server.key}"]
                yield lambda path, bodies, **options: load(
                    server.url + path, bodies, self.seconds, key, **options
                )

    def peers(self, model, peers):
        loads = {}
        for name, peer in peers.items():
            with serving_peer(peer, model, self.X, self.y) as url:
                loads[name] = load(url, map(peer.body, self.records), self.seconds)
        return loads


def report(title, ours, peers):
    rows = [
        (name, f"{it.rate:,.0f}", f"{it.p50:.1f}", f"{it.p99:.1f}", f"{ours.rate / it.rate:.1f}")
        for name, it in {"corisk": ours, **peers}.items()
    ]
    print_table(
        ["Server", "Requests a second", "p50, ms", "p99, ms", "corisk's ratio"], rows, title
    )


def logistic(bench):
    records = bench.records
    batches = [{"records": records[at : at + BATCH]} for at in range(0, PATIENTS, BATCH)]
    with bench.corisk("additive") as post:
        single, batch = post(PREDICT, records), post(f"{PREDICT}/batch", batches, connections=4)
    peers = bench.peers("logistic", MODEL_SERVERS | {"FastAPI": FASTAPI, "+ shap": FASTAPI_SHAP})
    report("Default model, explained, against logistic. Target: 4 times any server", single, peers)
    print(
        f"Batches of {BATCH:,}: {batch.rate * BATCH:,.0f} records a second, "
        f"{batch.rate * BATCH / single.rate:.1f} times single records. Target: 5.\n"
    )


def forest(bench):
    with bench.corisk("random-forest") as post:
        ours = post(f"{PREDICT}?explain=false", bench.records)
    peers = bench.peers("forest", MODEL_SERVERS | {"FastAPI": FASTAPI})
    report("Forest, not explained. Target: 4 times any server", ours, peers)


def explained_forest(bench):
    with bench.corisk("random-forest") as post:
        ours = post(PREDICT, bench.records)
    peers = bench.peers("forest", {"FastAPI + shap": FASTAPI_SHAP})
    report("Forest, explained. Target: 3 times", ours, peers)
    registry = Registry(trained("random-forest"))
    scorer = Scorer(registry.fetch(DATASET, registry.resolve(DATASET)))
    inputs = np.array([scorer.schema.check(record).inputs for record in bench.records[:100]])
    exact = np.array([exact_shapley(scorer, patient) for patient in inputs])
    errors = abs(scorer.score(inputs).contributions - exact).sum(axis=1) / abs(exact).sum(axis=1)
    print(
        f"Distance from exact Shapley values, {len(inputs)} patients: mean {errors.mean():.1%}, "
        f"95th percentile {np.quantile(errors, 0.95):.1%}, worst {errors.max():.1%}. Target: 10%.\n"
    )


def exact_shapley(scorer, patient):
    """By the definition, over every subset of the fields."""
    reference, n = scorer.card.reference, len(patient)
    subsets = np.array(list(product([False, True], repeat=n)))
    log_odds = [scorer.graph.log_odds(np.where(subsets, patient, row)) for row in reference.rows]
    worth = np.average(log_odds, axis=0, weights=reference.weights)
    values = []
    for has_field in subsets.T:
        weights = [1 / (n * comb(n - 1, size)) for size in subsets[~has_field].sum(axis=1)]
        values.append(weights @ (worth[has_field] - worth[~has_field]))
    return values


def main():
    parts = {"logistic": logistic, "forest": forest, "explained-forest": explained_forest}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seconds", type=int, default=10, help="of load on each server")
    options = parser.parse_args()
    chosen = [parts[name] for name in options.parts or parts]
    bench = Bench(options.seconds)
    for part in chosen:
        part(bench)


if __name__ == "__main__":
    main()
