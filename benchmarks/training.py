"""`corisk train --preset quick` against AutoGluon, and on large tables."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold

from benchmarks import learners
from benchmarks.processes import measure
from benchmarks.tables import DATASETS, cohorts, readable
from corisk.console import print_table
from scoring.storage.settings import Settings

QUICK = "--preset", "quick", "--json"
# Used when they are in CORISK_DATA_DIR, with their targets.
LARGE_TABLES = {
    "cardio_train.csv": "cardio",
    "heart_disease_health_indicators_BRFSS2015.csv.zip": "HeartDiseaseorAttack",
}
GENERATED_SHAPES = ((70_000, 20), (700_000, 20), (3_000, 50), (3_000, 500))


def autogluon_seconds(cohort):
    """Five folds and a final fit."""
    table, y, everyone = readable(cohort), cohort.y, np.arange(len(cohort.y))
    splits = [*StratifiedKFold(5, shuffle=True, random_state=0).split(y, y), (everyone, [0])]
    return sum(
        learners.automl(
            "autogluon", table.iloc[known], y[known], table.iloc[unseen], os.cpu_count()
        )[1]
        for known, unseen in splits
    )


def against_autogluon(home):
    rows = []
    for name, cohort in cohorts(*DATASETS).items():
        run, theirs = measure(home, "train", name, *QUICK), autogluon_seconds(cohort)
        stages = run.json["seconds"]
        seconds = run.seconds, stages["interval"], stages["report"], stages["search"], theirs
        rows.append((name, *(f"{s:.1f}" for s in seconds), f"{stages['search'] / theirs:.2f}"))
    header = ["Table", "Whole command", "Interval", "Report", "Search", "AutoGluon", "Ratio"]
    print_table(header, rows, "Seconds")


def large_tables(folder):
    data_dir = Settings().data_dir or folder
    yield from (
        (data_dir / f, target) for f, target in LARGE_TABLES.items() if (data_dir / f).exists()
    )
    rng = np.random.default_rng(0)
    for rows, columns in GENERATED_SHAPES:
        table = pd.DataFrame(rng.normal(size=(rows, columns)).round(2)).add_prefix("x")
        table["y"] = (rng.random(rows) < expit(table.iloc[:, :6].sum(axis=1) / 2)).astype(int)
        table.to_csv(path := folder / f"generated {rows:,} by {columns}.csv", index=False)
        yield path, "y"


def at_scale(home):
    rows = []
    for path, target in large_tables(home):
        drafted = measure(home, "init", "large", "--data", path, "--target", target, "--force")
        run = measure(home, "train", "large", *QUICK)
        rows.append(
            (path.name, f"{drafted.seconds:.0f}", f"{run.seconds:.0f}", f"{run.megabytes:.0f}")
        )
    print_table(["Table", "init, s", "train, s", "Peak MB"], rows)


def main():
    with TemporaryDirectory() as home:
        against_autogluon(Path(home))
        at_scale(Path(home))


if __name__ == "__main__":
    main()
