"""Grasshopper Optimisation (Saremi et al. 2017, doi:10.1016/j.advengsoft.2017.01.004)."""

import numpy as np
from scipy.spatial.distance import cdist

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials

ATTRACTION = 0.5  # The paper's f.
REACH = 1.5  # l
LEAST_COMFORT = 0.00004  # c_min; c_max is 1.


class GrasshopperSearch(SubsetSearch):
    """The swarm gathers round the best subset, pushed apart by a social force that fades.

    The published move has no randomness and soon stands still, so each field is drawn with the
    sigmoid of its position. The target is the corner of the space that stands for the best subset.
    """

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        shape = self.population, trials.n_fields
        bound = np.log1p(trials.n_fields / 2)  # At a corner, about two fields differ a draw.
        swarm = rng.uniform(-bound, bound, shape)
        while trials.progress < 1:
            trials.score(swarm + rng.logistic(size=shape))
            comfort = 1 - trials.progress * (1 - LEAST_COMFORT)
            distances = cdist(swarm, swarm)
            folded = 2 + distances % 2
            forces = (ATTRACTION * np.exp(-folded / REACH) - np.exp(-folded)) / (distances + 1e-12)
            np.fill_diagonal(forces, 0)
            social = forces @ swarm - forces.sum(axis=1, keepdims=True) * swarm
            target = np.where(trials.best, bound, -bound)
            swarm = np.clip(target + comfort**2 * bound * social, -bound, bound)
