"""Grid search."""

from sklearn.model_selection import ParameterGrid, ParameterSampler

from pipelines.tuning.base import Score, Tuner


class GridSearch(Tuner):
    """Every combination of the listed values, or a seeded sample when the budget is smaller."""

    def _search(self, score: Score, count: int) -> None:
        space = dict(self.space)
        count = min(count, len(ParameterGrid(space)))
        for settings in ParameterSampler(space, count, random_state=self.random_state):
            score(settings)
