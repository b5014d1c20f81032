"""Fits every candidate on every split's training rows, once for splits that share them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pipelines.candidate import Candidate, log_odds, trials_of
from pipelines.columns import Estimator
from pipelines.training.search.splitters import Split
from pipelines.training.search.study import ANCHOR, Study, is_costly
from pipelines.training.search.workers import Workers
from schemas.arrays import Floats, Ints
from schemas.errors import UserError
from schemas.text.messages import for_shell

OUT_OF_TIME = "Not finished within the time budget."


class Fit(NamedTuple):
    """One fit's `log_odds` for `rows`, none of which it has seen, and what it cost."""

    rows: Ints
    log_odds: Floats
    inputs: int
    seconds: float
    convergence: list[float]
    trials: list[dict[str, Any]]


@dataclass(eq=False)
class CrossFit:
    """One candidate's fits, by their training rows, or why it failed."""

    candidate: Candidate
    fits: dict[bytes, Fit] = field(default_factory=dict)
    error: str | None = None

    def log_odds(self, split: Split) -> Floats:
        """For the split's test rows, from the fit on its training rows."""
        fit = self.fits[split.train.tobytes()]
        return fit.log_odds[np.searchsorted(fit.rows, split.test)]


def cross_fit(
    study: Study,
    candidates: Sequence[Candidate],
    splits: Iterable[Split],
    workers: Workers,
    deadline: float | None,
    label: str,
) -> list[CrossFit]:
    """Each candidate's fits. The first always runs; the others stop at `deadline`, a Unix time."""
    merged: dict[bytes, Split] = {}
    for split in splits:
        known = merged.get(key := split.train.tobytes(), split)
        merged[key] = Split(split.train, np.union1d(known.test, split.test))
    results = [CrossFit(candidate) for candidate in candidates]
    teams = [list(team) for _, team in groupby(results, _selection)]
    jobs = [(team, key) for team in teams for key in merged]
    tasks = []
    for team, key in jobs:
        members = [(each.candidate, None if each is results[0] else deadline) for each in team]
        tasks.append(partial(_fit_team, study, members, merged[key]))
    for (team, key), fits in zip(jobs, workers.map(label, tasks), strict=True):
        for result, fit in zip(team, fits, strict=True):
            if isinstance(fit, Fit):
                result.fits[key] = fit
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
    study: Study, team: list[tuple[Candidate, float | None]], split: Split
) -> list[Fit | str]:
    part, unseen = study.weigh(split.train), study.X.take(split.test)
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
                selector = study.select(candidate, part)
                selecting = time.process_time() - started
            started = time.process_time()
            pipeline = study.fit(candidate, part, selector)
            predictions = log_odds(pipeline, unseen)
            if not np.isfinite(predictions).all():
                raise UserError("It gave a prediction that is not a number.")
        except Exception as error:  # noqa: BLE001 - one failing candidate must not end the search
            fits.append(_describe(error))
            continue
        seconds = selecting + time.process_time() - started
        convergence = getattr(selector, "convergence_", [])
        inputs = len({*pipeline["cap"].fields_, *study.anchor_fields} - {ANCHOR})
        fits.append(Fit(split.test, predictions, inputs, seconds, convergence, trials_of(pipeline)))
    return fits


def _describe(error: Exception) -> str:
    # Other libraries' messages can quote the data.
    if isinstance(error, UserError):
        return for_shell(error)
    return f"It failed with {type(error).__name__}."
