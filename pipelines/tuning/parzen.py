"""Optuna's tree-structured Parzen estimator."""

from typing import Any

from pipelines.tuning.base import Score, Tuner


class OptunaSearch(Tuner):
    """Searches the whole interval between each setting's lowest and highest listed value."""

    def _search(self, score: Score, count: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=min(10, count // 2), seed=self.random_state
        )
        study = optuna.create_study(sampler=sampler)
        for _ in range(count):
            trial, settings = study.ask(), {}
            for name, values in self.space.items():
                low, high = values[0], values[-1]
                suggest: Any = trial.suggest_int if isinstance(low, int) else trial.suggest_float
                settings[name] = suggest(name, low, high, log=0 < 5 * low <= high)
            study.tell(trial, score(settings))
