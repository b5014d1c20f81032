"""Optuna's tree-structured Parzen estimator."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pipelines.models.entry import Hyperparameters
from pipelines.tuning.base import Tuner

if TYPE_CHECKING:
    from optuna import Trial


class OptunaSearch(Tuner):
    """Searches the whole interval between each setting's lowest and highest listed value."""

    def _search(self, score: Callable[[Hyperparameters], float], count: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=min(10, count // 2), seed=self.random_state
        )
        study = optuna.create_study(sampler=sampler)
        for _ in range(count):
            trial = study.ask()
            settings = {name: _suggest(trial, name, values) for name, values in self.space.items()}
            study.tell(trial, score(settings))


def _suggest(trial: "Trial", name: str, values: Sequence[float]) -> float:
    low, high = values[0], values[-1]
    log = 0 < 5 * low <= high
    if isinstance(low, int):
        return trial.suggest_int(name, low, int(high), log=log)
    return trial.suggest_float(name, low, high, log=log)
