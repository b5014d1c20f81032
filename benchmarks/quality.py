"""corisk against AutoML, an Explainable Boosting Machine and ridge regression, on the same folds.

python -m benchmarks.quality [DATASET...] [--quick N] [--standard N] [--interpret N] ...

Each learner of `SEEDS` is an option that takes its number of fold seeds, or 0 to skip it.
"""

import argparse
import os

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks import learners
from benchmarks.environments import peer_python
from benchmarks.tables import DATASETS, cohorts, readable
from corisk.console import print_table
from scoring.statistics.calibration import fit_calibration
from scoring.statistics.metrics import log_odds_of

# How many fold seeds, counted from 0, each learner gets.
SEEDS = {"quick": 10, "ridge": 10, "interpret": 3, "autogluon": 3, "flaml": 2, "standard": 1}
PEERS = ("interpret", "autogluon", "flaml")
METRICS = (roc_auc_score, log_loss, brier_score_loss)


def held_out_risks(learner, cohort, known, unseen):
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # the folds already fill the cores
    table = readable(cohort)
    parts = table.iloc[known], cohort.y[known], table.iloc[unseen]
    if learner == "ridge":
        return learners.ridge(*parts)
    if learner in PEERS:
        return learners.automl(learner, *parts)[0]
    return learners.commands(learner, cohort.definition, *parts)


def figures(learner, cohort, seeds):
    """A row for each seed. The metrics are means over its folds; calibration is pooled."""
    y = cohort.y
    splits = [
        list(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, y))
        for seed in range(seeds)
    ]
    tasks = (delayed(held_out_risks)(learner, cohort, *fold) for folds in splits for fold in folds)
    answers, rows = iter(Parallel(n_jobs=-1)(tasks)), []
    for folds in splits:
        risk, refused = np.empty(len(y)), 0
        for known, unseen in folds:
            given = next(answers)
            # A refused row still counts: it is given the training event rate.
            risk[unseen] = np.nan_to_num(given, nan=y[known].mean())
            refused += np.isnan(given).sum()
        by_fold = [[metric(y[unseen], risk[unseen]) for metric in METRICS] for _, unseen in folds]
        slope, _ = fit_calibration(y, log_odds_of(risk))
        rows.append([*np.mean(by_fold, axis=0), slope, risk.mean() - y.mean(), refused])
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for learner, seeds in SEEDS.items():
        parser.add_argument(f"--{learner}", type=int, default=seeds, metavar="SEEDS")
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    options = vars(parser.parse_args())
    chosen = {learner: options[learner] for learner in SEEDS if options[learner]}
    for peer in chosen.keys() & PEERS:
        peer_python(peer)
    for name, cohort in cohorts(*options["datasets"]).items():
        results = {learner: figures(learner, cohort, seeds) for learner, seeds in chosen.items()}
        rows = []
        for learner, own in results.items():
            *means, slope, excess, refused = own.mean(axis=0)
            quick = results["quick"][: len(own), :3].mean(axis=0) if "quick" in results else ()
            cells = (
                *(f"{mean:.4f}" for mean in means),
                f"{slope:.2f}",
                f"{excess:+.3f}",
                f"{refused:g}",
            )
            rows.append([learner, len(own), *cells, " / ".join(f"{mean:.4f}" for mean in quick)])
        header = ["Learner", "Seeds", "AUROC", "Log loss", "Brier", "Slope", "Mean risk - rate"]
        print_table([*header, "Refused", "quick on those seeds"], rows, name)


if __name__ == "__main__":
    main()
