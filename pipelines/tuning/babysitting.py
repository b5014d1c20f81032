"""Tuning as it is done by hand: change one setting, look at a validation part, keep what helps."""

from itertools import islice, zip_longest

from pipelines.models.entry import Hyperparameters
from pipelines.tuning.base import Score, Tuner


class Babysitting(Tuner):
    """Tries each listed value once, on top of the best settings so far."""

    scored_folds = 1

    def _search(self, score: Score, count: int) -> None:
        # Settings take turns, so that a small budget is not all spent on the first.
        turns = zip_longest(*([{name: v} for v in values] for name, values in self.space.items()))
        best: Hyperparameters = {}
        for change in islice((change for turn in turns for change in turn if change), count):
            best = min(best, {**best, **change}, key=score)
