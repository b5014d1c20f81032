"""The base of selectors that search among subsets."""

from abc import abstractmethod
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import log_expit
from sklearn.base import clone

from pipelines.columns import Estimator, Levels, bounded_log_odds
from pipelines.selectors.base import FieldSelector, require_count
from pipelines.selectors.subset_solver import SubsetSolver
from pipelines.selectors.trials import SubsetLoss, Trials
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError
from scoring.statistics.resampling import assign_folds

N_FOLDS = 5
BUDGET = 600
POPULATION = 20


class SubsetSearch(FieldSelector):
    """Keeps the subset with the lowest cross-validated log loss of the `budget` that it scores.

    `fitness` is the classifier that judges a subset, and is given those columns of `X`; None
    stands for ridge logistic regression, by a much faster route. `population` subsets are proposed
    at a time. After `fit`, `convergence_` holds the best loss after each distinct subset.

    A subclass writes `_search`.
    """

    def __init__(
        self,
        max_features: int | None = None,
        levels: Levels = None,
        random_state: int = 0,
        budget: int = BUDGET,
        population: int = POPULATION,
        fitness: Estimator = None,
    ) -> None:
        super().__init__(max_features, levels, random_state)
        self.budget = budget
        self.population = population
        self.fitness = fitness

    @abstractmethod
    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        """Proposes subsets to `trials.score` until `trials.progress` reaches 1."""

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        require_count("budget", self.budget)
        require_count("population", self.population, least=2)
        if not groups.any():
            raise UserError("A search needs more than one patient; supply a larger table.")
        scorer = self._scorer(values, y, levels, groups)
        trials = Trials(scorer, len(levels), self._limit(len(levels)), self.budget)
        self._search(trials, np.random.default_rng(self.random_state))
        self.convergence_ = trials.convergence
        return trials.best

    def _scorer(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> SubsetLoss:
        folds = assign_folds(y, groups, N_FOLDS, self.random_state)
        if self.fitness is None:
            return SubsetSolver(values, y, levels, folds)
        names = self.feature_names_in_[self.usable_] if hasattr(self, "feature_names_in_") else None
        X = pd.DataFrame(values, index=groups, columns=names)
        return partial(_cross_validate, self.fitness, X, y, folds)


def _cross_validate(
    model: Estimator, X: pd.DataFrame, y: Ints, folds: Ints, subsets: Mask
) -> Floats:
    def loss(columns: pd.DataFrame, held_out: Mask) -> float:
        fitted = clone(model).fit(columns[~held_out], y[~held_out])
        if hasattr(fitted, "predict_proba"):
            log_odds = bounded_log_odds(fitted.predict_proba(columns[held_out])[:, 1])
        elif hasattr(fitted, "decision_function"):
            log_odds = fitted.decision_function(columns[held_out])
        else:
            log_odds = bounded_log_odds(fitted.predict(columns[held_out]))
        return -float(log_expit((2 * y[held_out] - 1) * log_odds).mean())

    parts = [folds == fold for fold in np.unique(folds)]
    losses = [[loss(X.loc[:, subset], part) for part in parts] for subset in subsets]
    return np.asarray(np.mean(losses, axis=1))
