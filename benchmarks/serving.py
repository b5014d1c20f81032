"""corisk with everything on against other model servers: one core each, the same patients.

python -m benchmarks.serving [logistic] [forest] [explained-forest] [--rounds N]
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import product
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.environments import BENCH_DIR
from benchmarks.load import SERVER_CORE, Target, on_core, take_turns
from benchmarks.peer_servers import FASTAPI, FASTAPI_SHAP, MODEL_SERVERS, serving_peer
from corisk.console import print_table
from pipelines.tables import load_cohort
from schemas.catalogue import load_definition
from scoring.inference.scorer import Scorer
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from tests.support.patients import generate
from tests.support.server import serving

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
    def __init__(self, rounds):
        self.rounds = rounds
        settings = trained("additive")
        definition = load_definition(DATASET, settings.datasets_dir)
        cohort = load_cohort(definition, settings)
        self.X, self.y = cohort.X[FEATURES].fillna(cohort.X.median()), cohort.y
        published = {(*definition.fields[name].columns, name)[0]: name for name in FEATURES}
        table = generate(DATASET, PATIENTS).rename(columns=published)
        self.records = table[FEATURES].to_dict("records")

    @contextmanager
    def corisk(self, model, query=""):
        """A server with default settings and an empty trail."""
        with TemporaryDirectory(dir=BENCH_DIR) as home:
            shutil.copytree(trained(model).mlruns_dir, Path(home, "mlruns"))
            with on_core(SERVER_CORE), serving(Settings(home=home), poll_seconds=None) as server:
                key = (f"Authorization: Bearer {server.key}",)
                yield Target(
                    server.process.popen.pid, server.url + PREDICT + query, self.records, key
                )

    def compare(self, title, ours, model, peers):
        with ExitStack() as stack:
            targets = dict(ours)
            for name, peer in peers.items():
                pid, url = stack.enter_context(serving_peer(peer, model, self.X, self.y))
                targets[name] = Target(pid, url, list(map(peer.body, self.records)))
            loads = take_turns(targets, self.rounds)
        rows = [
            (
                name,
                f"{np.median(it.rate):,.0f}",
                *(f"{np.median(latency):.1f}" for latency in (it.p50, it.p99)),
                spread(loads["corisk"].rate / it.rate),
            )
            for name, it in loads.items()
            if name == "corisk" or name in peers
        ]
        header = ["Server", "Requests a second", "p50, ms", "p99, ms", "corisk's ratio (range)"]
        print_table(header, rows, f"{title}. Medians of {self.rounds} rounds")
        return loads


def spread(ratios):
    return f"{np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f})"


def logistic(bench):
    records = bench.records
    batches = [{"records": records[at : at + BATCH]} for at in range(0, PATIENTS, BATCH)]
    with bench.corisk("additive") as single:
        batch = single._replace(url=f"{single.url}/batch", bodies=batches, connections=2)
        loads = bench.compare(
            "Default model, explained, against logistic",
            {"batch": batch, "corisk": single},
            "logistic",
            MODEL_SERVERS | {"FastAPI": FASTAPI, "FastAPI + shap": FASTAPI_SHAP},
        )
    rates = loads["batch"].rate * BATCH
    print(
        f"Batches of {BATCH:,}: {np.median(rates):,.0f} records a second, "
        f"{spread(rates / loads['corisk'].rate)} times single records.\n"
    )


def forest(bench):
    with bench.corisk("random-forest", "?explain=false") as ours:
        peers = MODEL_SERVERS | {"FastAPI": FASTAPI}
        bench.compare("Forest, not explained", {"corisk": ours}, "forest", peers)


def explained_forest(bench):
    with bench.corisk("random-forest") as ours:
        peers = {"FastAPI + shap": FASTAPI_SHAP}
        bench.compare("Forest, explained", {"corisk": ours}, "forest", peers)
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
    parser.add_argument("--rounds", type=int, default=9, help="in which each server has a turn")
    options = parser.parse_args()
    chosen = [parts[name] for name in options.parts or parts]
    bench = Bench(options.rounds)
    for part in chosen:
        part(bench)


if __name__ == "__main__":
    main()
