"""Nested cross-validation of a whole search, the choice of its winner included."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pipelines.candidate import Candidate, log_odds
from pipelines.evaluation.choice import Choice, choose, risk
from pipelines.evaluation.crossfit import CrossFit, cross_fit
from pipelines.evaluation.study import N_FOLDS, SAMPLE_ROWS, Study
from pipelines.evaluation.workers import Workers
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError
from scoring.statistics.metrics import point_metrics


class HeldOut(NamedTuple):
    """Predictions for the study's `rows`, none of which any step behind them has seen."""

    rows: Ints
    probability: Floats
    predicted: Mask


@dataclass(frozen=True)
class Search:
    study: Study
    results: list[CrossFit]
    # Those that may win, the default first.
    contenders: list[CrossFit]
    threshold: float | None

    @property
    def protocol(self) -> str:
        if self.study.is_large:
            return (
                f"One holdout of a fifth of the patients. Selection, calibration and the choice of "
                f"the winner used {N_FOLDS - 1} inner folds of the others, within a subsample of "
                f"about {SAMPLE_ROWS:,} rows."
            )
        return (
            f"Nested cross-validation with {N_FOLDS} outer and {N_FOLDS - 1} inner folds. "
            "Selection, calibration, the threshold and the choice of the winner were repeated "
            "in each."
        )

    def choice(self, among: Sequence[CrossFit], outer: int | None = None) -> Choice:
        """The choice made without the `outer` fold; with none, the choice for the final model."""
        held_out = [result.held_out(self.study, outer) for result in among]
        return choose(self.study.y, self.study.groups, held_out, self.threshold)

    def estimate(self, workers: Workers) -> HeldOut:
        """How the search as a whole does, whichever contender wins in each outer fold."""
        if not self.study.is_large:
            return self._estimate(self.contenders)
        choice = self.choice(self.contenders, outer=0)
        rows = np.flatnonzero(self.study.folds == 0)
        task = partial(_holdout_log_odds, self.study, self.contenders[choice.winner].candidate)
        probability = risk(choice.calibration, workers.map("Scoring the holdout", [task])[0])
        return HeldOut(rows, probability, probability >= choice.threshold)

    def metrics(self, result: CrossFit) -> dict[str, float]:
        """One candidate's own nested figures."""
        rows, probability, predicted = self._estimate([result])
        return point_metrics(self.study.y[rows], probability, predicted)

    def _estimate(self, among: Sequence[CrossFit]) -> HeldOut:
        parts = []
        for fold in outer_folds(self.study):
            choice = self.choice(among, fold)
            probability = risk(choice.calibration, among[choice.winner].fits[fold,].log_odds)
            rows = self.study.sampled_rows_in([fold])
            parts.append((rows, probability, probability >= choice.threshold))
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def outer_folds(study: Study) -> range:
    return range(1 if study.is_large else N_FOLDS)


def search(
    study: Study,
    candidates: Sequence[Candidate],
    may_win: Callable[[Candidate], bool],
    threshold: float | None,
    workers: Workers,
    deadline: float | None = None,
) -> Search:
    results = cross_fit(study, candidates, outer_folds(study), workers, deadline)
    if all(result.error for result in results):
        raise UserError(f"{results[0].candidate.name} could not be fitted. {results[0].error}")
    contenders = [result for result in results if not result.error and may_win(result.candidate)]
    return Search(study, results, contenders, threshold)


def _holdout_log_odds(study: Study, candidate: Candidate) -> Floats:
    pipeline = study.fit(candidate, np.flatnonzero(study.folds != 0))
    return log_odds(pipeline, study.X[study.folds == 0])
