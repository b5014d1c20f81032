"""Ant colony optimisation, with the pheromone on fields."""

import numpy as np
from scipy.stats import rankdata

from pipelines.selectors.base import Sample, highest
from pipelines.selectors.f_test import FTest
from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials
from schemas.arrays import Mask

EVAPORATION = 0.5
PHEROMONE_POWER = 1.0
RELEVANCE_POWER = 2.0


class AntColony(SubsetSearch):
    """Each ant collects fields with odds of pheromone times relevance squared.

    Relevance runs from 1 to 2 with a field's rank by the F filter. The round's best ant and the
    best so far lay the pheromone, and a floor under it keeps every field in reach.
    """

    def _choose(self, sample: Sample) -> Mask:
        ranks = rankdata(FTest()._score_fields(sample)[~sample.required])
        self.relevance_ = 1 + ranks / len(ranks)
        return super()._choose(sample)

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        shape = self.population, trials.n_fields
        pheromone = np.ones(trials.n_fields)
        sizes = rng.integers(1, trials.limit + 1, size=(self.population, 1))
        while trials.progress < 1:
            odds = pheromone**PHEROMONE_POWER * self.relevance_**RELEVANCE_POWER
            # The highest after Gumbel noise are a weighted draw without replacement.
            tours = highest(np.log(odds) + rng.gumbel(size=shape), sizes)
            subsets, losses = trials.score(np.where(tours, 0.5, -0.5))
            deposit = np.mean([subsets[losses.argmin()], trials.best], axis=0)
            pheromone += EVAPORATION * (deposit - pheromone)
            pheromone = np.maximum(pheromone, 0.5 / trials.n_fields)
            sizes = np.clip(trials.best.sum() + rng.integers(-2, 3, sizes.shape), 1, trials.limit)
