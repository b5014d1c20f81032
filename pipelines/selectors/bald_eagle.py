"""Bald Eagle Search (Alsattar, Zaidan and Zaidan 2020, doi:10.1007/s10462-019-09732-5)."""

from itertools import cycle

import numpy as np

from pipelines.selectors.search import SubsetSearch
from pipelines.selectors.trials import Trials
from schemas.arrays import Floats

STRIDE = 2.0  # The paper's alpha.
TURNS = 10.0  # a
SPREAD = 1.5  # R
INTENSITY = 2.0  # c1 and c2


class BaldEagleSearch(SubsetSearch):
    """Eagles select a space, search it in spirals and swoop, each keeping only its better moves.

    Positions run from -1 to 1 and a positive one keeps its field. The swoop pulls towards the
    origin, so on 0 to 1 it could only ever drop fields.
    """

    def _search(self, trials: Trials, rng: np.random.Generator) -> None:
        eagles = rng.uniform(-1, 1, (self.population, trials.n_fields))
        _, losses = trials.score(eagles)
        phases = cycle((_select, _spiral, _swoop))
        while trials.progress < 1:
            moves = np.clip(next(phases)(eagles, eagles[losses.argmin()], rng), -1, 1)
            _, new_losses = trials.score(moves)
            better = new_losses < losses
            eagles[better], losses[better] = moves[better], new_losses[better]


def _select(eagles: Floats, best: Floats, rng: np.random.Generator) -> Floats:
    return np.asarray(best + STRIDE * rng.random(eagles.shape) * (eagles.mean(axis=0) - eagles))


def _spiral(eagles: Floats, best: Floats, rng: np.random.Generator) -> Floats:
    angle = TURNS * np.pi * rng.random((len(eagles), 1))
    radius = angle + SPREAD * rng.random(angle.shape)
    from_mean = _scaled(radius * np.sin(angle)) * (eagles - eagles.mean(axis=0))
    from_neighbour = _scaled(radius * np.cos(angle)) * (eagles - rng.permutation(eagles))
    return np.asarray(eagles + from_mean + from_neighbour)


def _swoop(eagles: Floats, best: Floats, rng: np.random.Generator) -> Floats:
    angle = TURNS * np.pi * rng.random((len(eagles), 1))
    from_mean = _scaled(angle * np.sinh(angle)) * (eagles - INTENSITY * eagles.mean(axis=0))
    from_best = _scaled(angle * np.cosh(angle)) * (eagles - INTENSITY * best)
    return np.asarray(rng.random(eagles.shape) * best + from_mean + from_best)


def _scaled(values: Floats) -> Floats:
    return np.asarray(values / np.abs(values).max())
