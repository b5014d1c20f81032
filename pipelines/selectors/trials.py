"""The record of one search: which subsets were scored, and how much budget is left."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pipelines.selectors.base import highest
from schemas.arrays import Floats, Mask

SubsetLoss: TypeAlias = Callable[[Mask], Floats]

# A swarm that has collapsed proposes nothing new, and would otherwise never spend its budget.
PROPOSALS_PER_SUBSET = 10


class Trials:
    """Scores each distinct subset once, until `budget` of them have been scored."""

    def __init__(self, scorer: SubsetLoss, n_fields: int, limit: int, budget: int) -> None:
        self.n_fields = n_fields
        self.limit = limit
        self.best = np.zeros(n_fields, dtype=np.bool_)
        self.best_loss = math.inf
        self._scorer = scorer
        self._losses: dict[bytes, float] = {}
        self._proposals = 0
        self._max_proposals = PROPOSALS_PER_SUBSET * budget
        self._budget = min(budget, sum(math.comb(n_fields, k) for k in range(1, limit + 1)))

    @property
    def progress(self) -> float:
        """The share of the budget that has gone. A search stops at 1."""
        return max(len(self._losses) / self._budget, self._proposals / self._max_proposals)

    @property
    def convergence(self) -> list[float]:
        return [float(loss) for loss in np.minimum.accumulate(list(self._losses.values()))]

    def score(self, preferences: Floats) -> tuple[Mask, Floats]:
        """The subset that each row stands for, and its loss: infinite once the budget is spent.

        A field is in if its preference is positive. Only the strongest stay when there are too
        many, and the strongest alone when there is none.
        """
        subsets = (preferences > 0) & highest(preferences, self.limit)
        subsets[np.arange(len(subsets)), preferences.argmax(axis=1)] = True
        self._proposals += len(subsets)

        keys = [subset.tobytes() for subset in subsets]
        unseen = {key: row for row, key in enumerate(keys) if key not in self._losses}
        if rows := list(unseen.values())[: self._budget - len(self._losses)]:
            losses = self._scorer(subsets[rows])
            self._losses.update(zip((keys[row] for row in rows), losses.tolist(), strict=True))
            if losses.min() < self.best_loss:
                self.best, self.best_loss = subsets[rows[losses.argmin()]].copy(), losses.min()
        return subsets, np.array([self._losses.get(key, math.inf) for key in keys])
