"""Each candidate's own nested figures, ranked and logged as child runs."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from pipelines.evaluation.crossfit import CrossFit
from pipelines.evaluation.nested import Search
from pipelines.tracking import Run
from schemas.evidence import Standing


class LeaderboardRow(NamedTuple):
    result: CrossFit
    metrics: dict[str, float]
    # "winner", "contender", "comparison only" or "failed"
    role: str

    @property
    def standing(self) -> Standing:
        inputs = self.metrics.get("inputs")
        return Standing(
            candidate=self.result.candidate.name,
            log_loss=self.metrics.get("log_loss"),
            auroc=self.metrics.get("auroc"),
            inputs=None if inputs is None else round(inputs),
            winner=self.role == "winner",
            error=self.result.error,
        )


def rank(search: Search, winner: CrossFit | None) -> list[LeaderboardRow]:
    entries = [_entry(search, result, winner) for result in search.results]
    return sorted(entries, key=lambda entry: entry.metrics.get("log_loss", math.inf))


def log_candidates(
    parent: Run, entries: Sequence[LeaderboardRow], shared: Mapping[str, object]
) -> None:
    # The UI lists the newest run first.
    for result, metrics, role in reversed(entries):
        run = parent.child(result.candidate.name)
        tags = {"role": role} | ({"mlflow.note.content": result.error} if result.error else {})
        run.log({**shared, **result.candidate.params()}, metrics, tags)
        if not result.error:
            _log_first_fold(run, result)
        run.end(failed=bool(result.error))


def _entry(search: Search, result: CrossFit, winner: CrossFit | None) -> LeaderboardRow:
    if result.error:
        return LeaderboardRow(result, {}, "failed")
    costs = {
        "inputs": fmean(fit.inputs for fit in result.fits.values()),
        "fit_seconds": fmean(fit.seconds for fit in result.fits.values()),
    }
    may_win = any(result is contender for contender in search.contenders)
    role = "winner" if result is winner else "contender" if may_win else "comparison only"
    return LeaderboardRow(result, search.metrics(result) | costs, role)


def _log_first_fold(run: Run, result: CrossFit) -> None:
    fit = result.fits[0,]
    if losses := fit.convergence:
        last = len(losses) - 1
        changes = [i for i in range(len(losses)) if i in (0, last) or losses[i] < losses[i - 1]]
        run.log_curve("search_best_loss", [(i + 1, losses[i]) for i in changes])
    if fit.trials:
        run.log_curve("trial_log_loss", [(row["trial"], row["log_loss"]) for row in fit.trials])
        run.log_file("trials.csv", pd.DataFrame(fit.trials).to_csv(index=False).encode())
