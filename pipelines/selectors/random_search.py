"""Random search: the baseline that every other search should beat."""

import numpy as np

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials


class RandomSearch(SubsetSearch):
    """Tosses a coin for each field."""

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        while trials.progress < 1:
            trials.score(rng.uniform(-1, 1, (self.population, trials.n_fields)))
