"""The subset solver against `cross_val_score`, and each search against mafese, in CPU time.

python -m benchmarks.subset_speed
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.environments import REQUIREMENTS, peer_python
from benchmarks.searches import solver_for
from benchmarks.tables import cohorts
from corisk.console import print_table
from pipelines.columns import design_matrix, levels_of
from pipelines.selectors import SELECTORS
from pipelines.selectors.search import BUDGET, N_FOLDS, POPULATION
from scoring.statistics.resampling import assign_folds

PEER_SCRIPT = REQUIREMENTS / "mafese_search.py"
OPTIMISERS = {
    "bald-eagle": "OriginalBES",
    "genetic": "BaseGA",
    "pso": "OriginalPSO",
    "ant-colony": "OriginalACOR",
    "grasshopper": "OriginalGOA",
}
DIFFERENCES = ("Ours from theirs", "Ours from converged", "Theirs from converged")
SUBSETS = 200
# One of our searches is too short to time alone on a machine whose speed drifts.
REPEATS = 10


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return result, time.process_time() - start


def solver_row(cohort):
    """Random halves of the fields, in batches as a search sends them. Our time includes set-up."""
    X, y = cohort.X, cohort.y
    subsets = np.random.default_rng(0).random((SUBSETS, X.shape[1])) < 0.5
    design, owners = design_matrix(X.to_numpy(), levels_of(X, cohort.definition.levels))
    folds = PredefinedSplit(assign_folds(y, cohort.patient, N_FOLDS, 0))

    def ours():
        solver = solver_for(cohort, seed=0)
        return np.concatenate([solver(batch) for batch in np.split(subsets, SUBSETS // POPULATION)])

    def theirs(**options):
        model = LogisticRegression(**options)
        columns = (design[:, subset[owners]] for subset in subsets)
        scores = [cross_val_score(model, X, y, cv=folds, scoring="neg_log_loss") for X in columns]
        return -np.mean(scores, axis=1)

    (losses, fast), (expected, slow) = timed(ours), timed(theirs)
    converged = theirs(solver="newton-cholesky", tol=1e-10)
    return (
        f"{fast / SUBSETS * 1e3:.2f}",
        f"{slow / SUBSETS * 1e3:.1f}",
        f"{slow / fast:.0f}",
        *(f"{np.abs(losses - other).max():.1e}" for other in (expected, converged)),
        f"{np.abs(expected - converged).max():.1e}",
    )


def search_rows(cohort, python):
    """Both fit logistic regression with no size limit: we five times a subset, mafese once."""
    X, y, levels = cohort.X, cohort.y, cohort.definition.levels
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.npz"
        np.savez(table, X=design_matrix(X.to_numpy(), levels_of(X, None))[0], y=y)
        for name, optimiser in OPTIMISERS.items():
            search = SELECTORS[name](levels=levels, budget=BUDGET)
            seconds = np.mean([timed(search.fit, X, y)[1] for _ in range(REPEATS)])
            fits = N_FOLDS * len(search.convergence_)
            command = [python, PEER_SCRIPT, table, optimiser, str(fits)]
            theirs = fits * float(subprocess.check_output(command, env=one_thread, cwd=folder))
            yield name, fits, f"{seconds:.2f}", f"{theirs:.1f}", f"{theirs / seconds:.0f}"


def main():
    tables = cohorts("z-alizadeh-sani", "framingham")
    print_table(
        ["Table", "Ours, ms", "cross_val_score, ms", "Ratio", *DIFFERENCES],
        [(name, *solver_row(cohort)) for name, cohort in tables.items()],
        "Scoring one subset",
    )
    python = peer_python("mafese")
    print_table(
        ["Table", "Search", "Model fits", "Ours, s", "mafese, s", "Ratio"],
        [(name, *row) for name, cohort in tables.items() for row in search_rows(cohort, python)],
        "One search",
    )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
