"""Fits every candidate without each fold and without each pair of folds.

The inner folds of an outer fold are the four other folds. So the fit without folds i and j is an
inner fit for both, and nesting costs 15 fits, not 35. No fit that predicts a patient has seen them,
and no fit that informs a choice for an outer fold has seen that fold.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipelines.candidate import Candidate, log_odds, trials_of
from pipelines.columns import Estimator
from pipelines.evaluation.study import N_FOLDS, Study, is_costly
from pipelines.evaluation.workers import Workers
from schemas.arrays import Floats
from schemas.errors import UserError

LeftOut: TypeAlias = tuple[int, ...]

OUT_OF_TIME = "Not finished within the time budget."


class Fit(NamedTuple):
    """`log_odds` are those of the sampled rows that the fit left out, in order."""

    log_odds: Floats
    inputs: int
    seconds: float
    convergence: list[float]
    trials: list[dict[str, Any]]


@dataclass
class CrossFit:
    """One candidate's fits, or why it failed."""

    candidate: Candidate
    fits: dict[LeftOut, Fit] = field(default_factory=dict)
    error: str | None = None

    def held_out(self, study: Study, outer: int | None = None) -> Floats:
        """Each row's log-odds from the fit that saw neither its fold nor the `outer` one.

        Rows in the outer fold, and rows that were not sampled, are NaN.
        """
        pooled = np.full(len(study.y), np.nan)
        for fold in set(range(N_FOLDS)) - {outer}:
            left_out = (fold,) if outer is None else tuple(sorted((fold, outer)))
            unseen = study.sampled_rows_in(left_out)
            own = study.folds[unseen] == fold
            pooled[unseen[own]] = self.fits[left_out].log_odds[own]
        return pooled


def cross_fit(
    study: Study,
    candidates: Sequence[Candidate],
    outer_folds: Sequence[int],
    workers: Workers,
    deadline: float | None = None,
) -> list[CrossFit]:
    """The first candidate always runs; the others stop at `deadline`, a Unix time."""
    pairs = [pair for pair in combinations(range(N_FOLDS), 2) if set(pair) & set(outer_folds)]
    splits: list[LeftOut] = [*((fold,) for fold in range(N_FOLDS)), *pairs]
    results = [CrossFit(candidate) for candidate in candidates]
    jobs = [
        (team, left_out)
        for team in (list(team) for _, team in groupby(results, _selection))
        for left_out in splits
    ]
    tasks = [
        partial(
            _fit_team,
            study,
            [(result.candidate, None if result is results[0] else deadline) for result in team],
            left_out,
        )
        for team, left_out in jobs
    ]
    for (team, left_out), fits in zip(jobs, workers.map("Cross-validating", tasks), strict=True):
        for result, fit in zip(team, fits, strict=True):
            if isinstance(fit, Fit):
                result.fits[left_out] = fit
            else:
                result.error = result.error or fit
    return results


def _selection(result: CrossFit) -> object:
    """Neighbouring candidates for which this is equal share one fitted selector."""
    candidate = result.candidate
    if is_costly(candidate):
        return id(candidate)  # alone, so that it finishes or stops whole when time runs out
    return candidate.selector, candidate.selector_params


def _fit_team(
    study: Study, team: list[tuple[Candidate, float | None]], left_out: LeftOut
) -> list[Fit | str]:
    rows = study.sampled_rows_outside(left_out)
    unseen = study.X.iloc[study.sampled_rows_in(left_out)]
    selector: Estimator = None
    selecting = 0.0
    fits: list[Fit | str] = []
    for candidate, deadline in team:
        if deadline and time.time() > deadline:
            fits.append(OUT_OF_TIME)
            continue
        try:
            if selector is None:
                started = time.process_time()
                selector = study.select(candidate, rows)
                selecting = time.process_time() - started
            started = time.process_time()
            pipeline = study.fit(candidate, rows, selector)
            predictions = log_odds(pipeline, unseen)
            if not np.isfinite(predictions).all():
                raise UserError("It gave a prediction that is not a number.")
        except Exception as error:  # noqa: BLE001 - one failing candidate must not end the search
            fits.append(_describe(error))
            continue
        seconds = selecting + time.process_time() - started
        convergence = getattr(selector, "convergence_", [])
        inputs = len(pipeline["cap"].fields_)
        fits.append(Fit(predictions, inputs, seconds, convergence, trials_of(pipeline)))
    return fits


def _describe(error: Exception) -> str:
    # Other libraries' messages can quote the data.
    return str(error) if isinstance(error, UserError) else f"It failed with {type(error).__name__}."
