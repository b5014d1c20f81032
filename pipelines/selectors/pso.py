"""Binary particle swarm optimisation (Kennedy and Eberhart 1997)."""

import numpy as np

from pipelines.columns import Constraints, Estimator, Levels
from pipelines.selectors.search import BUDGET, POPULATION, SubsetSearch
from pipelines.selectors.trials import Trials

MAX_SPEED = 4.0


class ParticleSwarm(SubsetSearch):
    """Each field is drawn with the sigmoid of a velocity, which is pulled towards the best subsets.

    The defaults are the original's. With an inertia below 1, the velocity of a field on which
    all agree decays to 0, and the swarm goes back to tossing a coin for it.
    """

    def __init__(
        self,
        max_features: int | None = None,
        levels: Levels = None,
        random_state: int = 0,
        budget: int = BUDGET,
        population: int = POPULATION,
        fitness: Estimator = None,
        inertia: float = 1.0,
        attraction: float = 2.0,
        *,
        constraints: Constraints | None = None,
    ) -> None:
        super().__init__(
            max_features, levels, random_state, budget, population, fitness, constraints=constraints
        )
        self.inertia = inertia
        self.attraction = attraction

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        shape = self.population, trials.n_fields
        velocities, own_best = np.zeros(shape), np.zeros(shape)
        own_losses = np.full(self.population, np.inf)
        while trials.progress < 1:
            # Logistic noise makes a preference positive with probability sigmoid(velocity).
            subsets, losses = trials.score(velocities + rng.logistic(size=shape))
            bits = subsets.astype(np.float64)
            better = losses < own_losses
            own_best[better], own_losses[better] = bits[better], losses[better]
            pull = rng.random(shape) * (own_best - bits) + rng.random(shape) * (trials.best - bits)
            velocities = self.inertia * velocities + self.attraction * pull
            velocities = np.clip(velocities, -MAX_SPEED, MAX_SPEED)
