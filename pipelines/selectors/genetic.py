"""A genetic algorithm on bit strings."""

from dataclasses import dataclass

import numpy as np

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials

TOURNAMENT = 5


@dataclass(eq=False, repr=False)
class GeneticSearch(SubsetSearch):
    """Tournaments of five, single-point crossover, one mutation a child on average, one elite.

    The best of a tournament wins it, or if `proportional`, each with a chance in proportion to
    one over its loss, which is a far weaker pressure.
    """

    proportional: bool = False

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        shape = size, n_fields = self.population, trials.n_fields
        genes, losses = trials.score(rng.uniform(-1, 1, shape))
        while trials.progress < 1:
            rivals = rng.integers(size, size=(2, size, TOURNAMENT))
            # Of exponential waits, the shortest is each one's in proportion to its rate.
            waits = losses[rivals] * (
                rng.exponential(size=rivals.shape) if self.proportional else 1
            )
            winners = np.take_along_axis(rivals, waits.argmin(axis=2)[..., None], axis=2)
            mothers, fathers = genes[winners[..., 0]]
            cuts = rng.integers(1, max(n_fields, 2), size=(size, 1))
            children = np.where(np.arange(n_fields) < cuts, mothers, fathers)
            children ^= rng.random(shape) < 1 / n_fields
            children[0] = trials.best
            # Random strengths, so that a child with too many fields loses some at random.
            genes, losses = trials.score(children - rng.random(shape))
