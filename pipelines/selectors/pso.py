"""Binary particle swarm optimisation (Kennedy and Eberhart 1997)."""

from dataclasses import dataclass

import numpy as np

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials

MAX_SPEED = 4.0


@dataclass(eq=False, repr=False)
class ParticleSwarm(SubsetSearch):
    """Each field is drawn with the sigmoid of a velocity, which is pulled towards the best subsets.

    The defaults are the original's. With an inertia below 1, the velocity of a field on which
    all agree decays to 0, and the swarm goes back to tossing a coin for it.
    """

    inertia: float = 1.0
    attraction: float = 2.0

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
