"""Nested cross-validation of a whole search, the choice of its winner included."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Final, NamedTuple

import numpy as np

from pipelines.candidate import Candidate, log_odds
from pipelines.training.search.choice import Choice, choose
from pipelines.training.search.crossfit import CrossFit, cross_fit
from pipelines.training.search.splitters import Split
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from pipelines.training.summaries import CandidateRun
from schemas.arrays import Floats, Ints, Mask
from schemas.errors import UserError
from scoring.statistics.calibration import calibrated_risk
from scoring.statistics.metrics import point_metrics


class HeldOut(NamedTuple):
    """Predictions for the cohort's `rows`, none of which any step behind them has seen.

    `fold` is the position of the outer fold that each row was in, and `threshold` that fold's.
    """

    rows: Ints
    probability: Floats
    threshold: Floats
    fold: Ints

    @property
    def predicted(self) -> Mask:
        return self.probability >= self.threshold


@dataclass(frozen=True)
class Search:
    """Every candidate's fits, from which choices are made and judged."""

    study: Study
    results: list[CrossFit]
    # Those that may win, the default first.
    contenders: list[CrossFit]
    threshold: float | None

    def choice(self, splits: Sequence[Split], among: Sequence[CrossFit] = ()) -> Choice:
        """The choice that these splits' predictions lead to, by default among the contenders."""
        study, sampled = self.study, [_sampled(self.study, split) for split in splits]
        tested = np.concatenate([split.test for split in sampled])
        order = np.argsort(tested)
        rows, weight = study.weigh(tested[order])
        places = order[np.searchsorted(tested[order], rows)]
        held_out = [
            np.concatenate([result.log_odds(split) for split in sampled])[places]
            for result in among or self.contenders
        ]
        patient = study.cohort.patient[rows]
        y, edges = study.y[rows], study.cohort.definition.thresholds
        return choose(y, weight, patient, held_out, self.threshold, study.calibrate, edges)

    def estimate(self, folds: Sequence[Split], workers: Workers) -> HeldOut:
        """How the search as a whole does, whichever contender wins in each outer fold."""
        if not self.study.is_large:
            return self._on_the_sample(folds, self.contenders)
        choices = [self.choice(fold.inner) for fold in folds]
        tasks = [
            partial(_refitted_log_odds, self.study, self.contenders[choice.winner].candidate, fold)
            for fold, choice in zip(folds, choices, strict=True)
        ]
        return _pooled(folds, workers.map("Scoring held-out rows", tasks), choices)

    def leaderboard(self, folds: Sequence[Split], winner: CrossFit | None) -> list[CandidateRun]:
        """Each candidate's own nested figures on these folds, the lowest log loss first."""
        runs = [self._run(result, folds, winner) for result in self.results]
        return sorted(runs, key=lambda run: run.metrics.get("log_loss", np.inf))

    def _run(
        self, result: CrossFit, folds: Sequence[Split], winner: CrossFit | None
    ) -> CandidateRun:
        candidate, fits = result.candidate, list(result.fits.values())
        run = partial(CandidateRun, candidate.name, candidate.params(), candidate.comparison_only)
        if result.error:
            return run("failed", {}, result.error)
        held_out = self._on_the_sample(folds, [result])
        rows, weight = self.study.weigh(held_out.rows)
        known = np.searchsorted(held_out.rows, rows)
        probability, predicted = held_out.probability[known], held_out.predicted[known]
        metrics = point_metrics(self.study.y[rows], probability, predicted, weight)
        metrics["inputs"] = fmean(fit.inputs for fit in fits)
        metrics["fit_seconds"] = fmean(fit.seconds for fit in fits)
        may_win = result in self.contenders
        role: Final = (
            "winner" if result is winner else "contender" if may_win else "comparison only"
        )
        return run(role, metrics, None, fits[0].convergence, fits[0].trials)

    def _on_the_sample(self, folds: Sequence[Split], among: Sequence[CrossFit]) -> HeldOut:
        choices = [self.choice(fold.inner, among) for fold in folds]
        splits = [_sampled(self.study, fold) for fold in folds]
        scored = [among[c.winner].log_odds(split) for c, split in zip(choices, splits, strict=True)]
        return _pooled(splits, scored, choices)


def search(
    study: Study,
    candidates: Sequence[Candidate],
    splits: Iterable[Split],
    workers: Workers,
    *,
    may_win: Callable[[Candidate], bool] = lambda _: True,
    threshold: float | None = None,
    deadline: float | None = None,
    label: str = "Cross-validating",
) -> Search:
    """Fit the candidates on every split that will be asked about, inner ones included.

    Raises `UserError` if none can be fitted.
    """
    needed = [_sampled(study, each) for split in splits for each in (split, *split.inner)]
    results = cross_fit(study, candidates, needed, workers, deadline, label)
    if all(result.error for result in results):
        raise UserError(f"{results[0].candidate.name} could not be fitted. {results[0].error}")
    contenders = [result for result in results if not result.error and may_win(result.candidate)]
    return Search(study, results, contenders, threshold)


def _sampled(study: Study, split: Split) -> Split:
    return Split(study.sample(split.train), study.sample(split.test))


def _refitted_log_odds(study: Study, candidate: Candidate, fold: Split) -> Floats:
    return log_odds(study.fit(candidate, study.weigh(fold.train)), study.X.take(fold.test))


def _pooled(folds: Sequence[Split], scored: Sequence[Floats], choices: Sequence[Choice]) -> HeldOut:
    """The folds' predictions, in the order of the cohort's rows."""
    rows = np.concatenate([each.test for each in folds])
    risks = [calibrated_risk(c.calibration, each) for c, each in zip(choices, scored, strict=True)]
    order = np.argsort(rows)
    fold = np.repeat(np.arange(len(folds)), [len(each.test) for each in folds])[order]
    thresholds = np.array([choice.threshold for choice in choices])
    return HeldOut(rows[order], np.concatenate(risks)[order], thresholds[fold], fold)
