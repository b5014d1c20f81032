"""The base of selectors that search among subsets."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import log_expit
from sklearn.base import clone

from pipelines.columns import Estimator, bounded_log_odds
from pipelines.preparation.weights import fit_weighted
from pipelines.selectors.base import FieldSelector, Sample, require_count
from pipelines.selectors.subset_solver import SubsetSolver
from pipelines.selectors.trials import SubsetLoss, Trials
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError
from scoring.statistics.resampling import assign_folds

N_FOLDS = 5
BUDGET = 600
POPULATION = 20


@dataclass(eq=False, repr=False)
class SubsetSearch(FieldSelector):
    """Keeps the subset with the lowest cross-validated log loss of the `budget` that it scores.

    `fitness` is the classifier that judges a subset, and is given those columns of `X`; None
    stands for ridge logistic regression, by a much faster route. `population` subsets are proposed
    at a time. After `fit`, `convergence_` holds the best loss after each distinct subset.

    A subclass writes `_search`, which sees only the fields that are free to be left out.
    """

    budget: int = BUDGET
    population: int = POPULATION
    fitness: Estimator = None

    @abstractmethod
    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        """Proposes subsets to `trials.score` until `trials.progress` reaches 1."""

    def _choose(self, sample: Sample) -> Mask:
        require_count("budget", self.budget)
        require_count("population", self.population, least=2)
        if not sample.groups.any():
            raise UserError("A search needs more than one patient; supply a larger table.")
        free, room = ~sample.required, sample.limit - int(sample.required.sum())
        self.convergence_: list[float] = []
        if not room:
            return sample.required.copy()
        scorer = self._scorer(sample)

        def with_required(subsets: Mask) -> Mask:
            whole = np.ones((len(subsets), len(free)), dtype=np.bool_)
            whole[:, free] = subsets
            return whole

        trials = Trials(
            lambda some: scorer(with_required(some)), int(free.sum()), room, self.budget
        )
        self._search(trials, np.random.default_rng(self.random_state))
        self.convergence_ = trials.convergence
        return np.asarray(with_required(trials.best[None])[0])

    def _scorer(self, sample: Sample) -> SubsetLoss:
        folds = assign_folds(sample.y, sample.groups, N_FOLDS, self.random_state)
        if self.fitness is None:
            return SubsetSolver(sample.values, sample.y, sample.levels, folds, sample.weight)
        names = self.feature_names_in_[self.usable_] if hasattr(self, "feature_names_in_") else None
        X = pd.DataFrame(sample.values, columns=names)
        return partial(_cross_validate, self.fitness, X, sample, folds)


def _cross_validate(
    model: Estimator, X: pd.DataFrame, sample: Sample, folds: Ints, subsets: Mask
) -> Floats:
    y, weight, groups = sample.y, sample.weight, sample.groups

    def loss(columns: pd.DataFrame, held_out: Mask) -> float:
        rest = ~held_out
        fitted = fit_weighted(clone(model), columns[rest], y[rest], weight[rest], groups[rest])
        if hasattr(fitted, "predict_proba"):
            log_odds = bounded_log_odds(fitted.predict_proba(columns[held_out])[:, 1])
        elif hasattr(fitted, "decision_function"):
            log_odds = fitted.decision_function(columns[held_out])
        else:
            log_odds = bounded_log_odds(fitted.predict(columns[held_out]))
        losses = -log_expit((2 * y[held_out] - 1) * log_odds)
        return float(np.average(losses, weights=weight[held_out]))

    parts = [folds == fold for fold in np.unique(folds)]
    losses = [[loss(X.loc[:, subset], part) for part in parts] for subset in subsets]
    return np.asarray(np.mean(losses, axis=1))
