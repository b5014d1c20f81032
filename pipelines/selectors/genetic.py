"""A genetic algorithm on bit strings."""

import numpy as np

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials

TOURNAMENT = 5


class GeneticSearch(SubsetSearch):
    """Tournaments of five, single-point crossover, one mutation a child on average, one elite."""

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        shape = size, n_fields = self.population, trials.n_fields
        genes, losses = trials.score(rng.uniform(-1, 1, shape))
        while trials.progress < 1:
            rivals = rng.integers(size, size=(2, size, TOURNAMENT))
            winners = np.take_along_axis(rivals, losses[rivals].argmin(axis=2)[..., None], axis=2)
            mothers, fathers = genes[winners[..., 0]]
            cuts = rng.integers(1, max(n_fields, 2), size=(size, 1))
            children = np.where(np.arange(n_fields) < cuts, mothers, fathers)
            children ^= rng.random(shape) < 1 / n_fields
            children[0] = trials.best
            # Random strengths, so that a child with too many fields loses some at random.
            genes, losses = trials.score(children - rng.random(shape))
