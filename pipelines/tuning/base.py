"""The folds, the score, the budget and the record that every tuner shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pipelines.columns import Estimator, Matrix
from pipelines.models.base import LogOddsClassifier
from pipelines.models.entry import Hyperparameters, Space
from pipelines.preparation.weights import effective_weights, numbered_groups
from schemas.arrays import Floats, Ints
from scoring.statistics.calibration import calibrate, calibrated_risk
from scoring.statistics.metrics import log_loss
from scoring.statistics.resampling import assign_folds

INNER_FOLDS = 3

Score: TypeAlias = Callable[[Hyperparameters], float]


@dataclass(eq=False, repr=False)
class Tuner(LogOddsClassifier):
    """A member supplies `_search`, which scores at most `count` settings.

    `build` turns settings into an unfitted pipeline, imputer and sampler included, so both are
    refitted in each inner fold. The first trial is always the model's own settings.
    """

    scored_folds = INNER_FOLDS

    build: Callable[[Hyperparameters], Estimator]
    space: Space
    trials: int = 20
    random_state: int = 0

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        """Scores the trials on inner folds of these patients, and refits the best on all."""
        X, y = pd.DataFrame(X), np.asarray(y)
        weight, groups = effective_weights(y, sample_weight), numbered_groups(groups, len(y))
        folds = assign_folds(y, groups, INNER_FOLDS, self.random_state)
        losses: dict[tuple[tuple[str, Any], ...], float] = {}

        def held_out_loss(settings: Hyperparameters) -> float:
            margins, scored = np.zeros(len(y)), folds < self.scored_folds
            for test in folds == np.arange(self.scored_folds)[:, None]:
                fitted = self.build(settings).fit(X[~test], y[~test], weight[~test], groups[~test])
                margins[test] = fitted.decision_function(X[test])
            # The served model is calibrated, so a trial is too. Otherwise the best focal loss or
            # oversampled model would merely be the one that distorts the prevalence least.
            line = calibrate(y[scored], margins[scored], weight[scored])
            return log_loss(y[scored], calibrated_risk(line, margins[scored]), weight[scored])

        def score(settings: Hyperparameters) -> float:
            key = tuple(sorted(settings.items()))
            if key not in losses:
                losses[key] = held_out_loss(settings)
            return losses[key]

        score({})
        if self.space and self.trials > 1:
            self._search(score, self.trials - 1)
        best = min(losses, key=losses.__getitem__)
        self.trials_ = [
            {"trial": number, **dict(key), "log_loss": loss, "chosen": key == best}
            for number, (key, loss) in enumerate(losses.items())
        ]
        self.best_ = self.build(dict(best)).fit(X, y, weight, groups)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.best_.decision_function(X))

    def _search(self, score: Score, count: int) -> None:
        raise NotImplementedError
