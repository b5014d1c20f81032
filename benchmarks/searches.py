"""How good each search is, at equal numbers of distinct subsets scored.

python -m benchmarks.searches
"""

from itertools import product

import numpy as np
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.tables import cohorts
from corisk.console import print_table
from pipelines.candidate import Candidate, build_pipeline
from pipelines.columns import levels_of
from pipelines.selectors import SELECTORS
from pipelines.selectors.search import N_FOLDS
from pipelines.selectors.subset_solver import SubsetSolver
from scoring.statistics.resampling import assign_folds

SEARCHES = ("random-search", "bald-eagle", "genetic", "pso", "ant-colony", "grasshopper")
SEEDS = range(20)
TIE = 1e-4  # About the solver's precision.


def solver_for(cohort, seed):
    """Scores subsets on the folds that a search with this seed uses."""
    X, y = cohort.X, cohort.y
    folds = assign_folds(y, cohort.patient, N_FOLDS, seed)
    return SubsetSolver(
        X.to_numpy(), y, levels_of(X, cohort.definition.levels), folds, np.ones(len(y))
    )


def convergences(name, cohort, **settings):
    search = SELECTORS[name](levels=cohort.definition.levels, **settings)
    searches = (search.set_params(random_state=seed) for seed in SEEDS)
    return [each.fit(cohort.X, cohort.y, groups=cohort.patient).convergence_ for each in searches]


def against_the_optimum(cohort):
    subsets = np.array(list(product([False, True], repeat=cohort.X.shape[1]))[1:])
    every_loss = np.array([solver_for(cohort, seed)(subsets) for seed in SEEDS])
    rows = []
    for name in SEARCHES:
        runs = convergences(name, cohort, budget=len(subsets) // 10)
        found = np.array([run[-1] for run in runs])
        gaps = np.maximum(found - every_loss.min(axis=1), 0)
        ranks = 1 + np.sum(every_loss < found[:, None] - TIE, axis=1)
        scored = round(np.mean([len(run) for run in runs]))
        hits = np.sum(gaps < TIE)
        rows.append((name, scored, hits, f"{gaps.mean():.4f}", f"{gaps.max():.4f}", ranks.max()))
    print_table(
        ["Search", "Subsets scored", "Optimum found", "Mean gap", "Worst gap", "Worst rank"],
        rows,
        f"Cleveland: log loss above the best of {len(subsets):,} subsets, {len(SEEDS)} seeds",
    )


def unseen_losses(name, cohort):
    """For each seed, five-fold log loss of logistic regression with selection inside the folds."""
    X, y, definition = cohort.X, cohort.y, cohort.definition
    candidate, losses = Candidate(selector=name, model="logistic"), []
    for seed in SEEDS:
        folds, risk = assign_folds(y, cohort.patient, N_FOLDS, seed), np.empty(len(y))
        pipeline = build_pipeline(candidate, definition.levels, definition.max_features, seed)
        for test in folds == np.arange(N_FOLDS)[:, None]:
            pipeline.fit(X[~test], y[~test], groups=cohort.patient[~test])
            risk[test] = pipeline.predict_proba(X[test])[:, 1]
        losses.append(log_loss(y, risk))
    return np.array(losses)


def against_random_search(cohort):
    limit = cohort.definition.max_features
    own = {
        name: np.array([run[-1] for run in convergences(name, cohort, max_features=limit)])
        for name in SEARCHES
    }
    others = ("grasshopper-ridge", "rfe", "lasso", "bootstrap-lasso", "combined-rank", "none")
    unseen = {name: unseen_losses(name, cohort) for name in (*SEARCHES, *others)}

    def cells(losses, name):
        if name not in losses:
            return "", ""
        wins = np.sum(losses[name] < losses["random-search"])
        return f"{losses[name].mean():.3f} ± {losses[name].std(ddof=1):.3f}", wins

    print_table(
        ["Selector", "Its own score", "Wins", "On unseen patients", "Wins"],
        [(name, *cells(own, name), *cells(unseen, name)) for name in unseen],
        f"Z-Alizadeh Sani: log loss, and wins over random search in {len(SEEDS)} seeds",
    )


def main():
    studies = {"cleveland": against_the_optimum, "z-alizadeh-sani": against_random_search}
    with threadpool_limits(1):
        for name, cohort in cohorts(*studies).items():
            studies[name](cohort)


if __name__ == "__main__":
    main()
