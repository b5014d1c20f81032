"""A genetic algorithm on bit strings."""

import numpy as np

from pipelines.columns import Constraints, Estimator, Levels
from pipelines.selectors.search import BUDGET, POPULATION, SubsetSearch
from pipelines.selectors.trials import Trials

TOURNAMENT = 5


class GeneticSearch(SubsetSearch):
    """Tournaments of five, single-point crossover, one mutation a child on average, one elite.

    The best of a tournament wins it, or if `proportional`, each with a chance in proportion to
    one over its loss, which is a far weaker pressure.
    """

    def __init__(
        self,
        max_features: int | None = None,
        levels: Levels = None,
        random_state: int = 0,
        budget: int = BUDGET,
        population: int = POPULATION,
        fitness: Estimator = None,
        proportional: bool = False,
        *,
        constraints: Constraints | None = None,
    ) -> None:
        super().__init__(
            max_features, levels, random_state, budget, population, fitness, constraints=constraints
        )
        self.proportional = proportional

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
