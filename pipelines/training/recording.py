"""Writes a finished search to MLflow, and registers its winner."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from pipelines.packaging import library_versions
from pipelines.tracking import Run, start_run, uninterrupted
from pipelines.training.fitting import Fitted
from pipelines.training.leaderboard import LeaderboardRow
from pipelines.training.options import TrainingOptions
from schemas.card import Card
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings


class Recorded(NamedTuple):
    """`version` and `alias` are None when there was nothing to register."""

    run_id: str
    version: int | None = None
    alias: str | None = None


def record(
    fitted: Fitted, options: TrainingOptions, settings: Settings, started: float
) -> Recorded:
    """A run for the search, which began at the Unix time `started`, and one for each candidate."""
    registry, definition = Registry(settings), fitted.cohort.definition
    shared = {
        "dataset": definition.name,
        "data_sha256": fitted.cohort.sha256,
        "rows": len(fitted.cohort),
        "preset": options.title,
        "max_features": definition.max_features,
        "seed": options.seed,
    }
    with start_run(registry, settings, definition.name, f"{options.title} search", started) as run:
        versions = {f"version.{name}": number for name, number in library_versions().items()}
        run.log(shared, tags={"role": "search", **versions})
        # The UI lists the newest run first.
        for row in reversed(fitted.leaderboard):
            _log_candidate(run.child(row.candidate.name), row, shared)
        if not (stored := fitted.stored):
            return Recorded(run.id)
        _log_winner(run, stored.card)
        with uninterrupted():
            version, alias = registry.register(stored, run.id, lambda _: stored.report or b"")
            run.log(tags={"mlflow.runName": f"version {version}: {options.title} search"})
            run.end()
        return Recorded(run.id, version, alias)


def _log_candidate(run: Run, row: LeaderboardRow, shared: Mapping[str, object]) -> None:
    tags = {"role": row.role} | ({"mlflow.note.content": row.error} if row.error else {})
    run.log({**shared, **row.candidate.params()}, row.metrics, tags)
    if losses := row.convergence:
        last = len(losses) - 1
        changes = [i for i in range(len(losses)) if i in (0, last) or losses[i] < losses[i - 1]]
        run.log_curve("search_best_loss", [(i + 1, losses[i]) for i in changes])
    if row.trials:
        run.log_curve("trial_log_loss", [(each["trial"], each["log_loss"]) for each in row.trials])
        run.log_file("trials.csv", pd.DataFrame(row.trials).to_csv(index=False).encode())
    run.end(failed=bool(row.error))


def _log_winner(run: Run, card: Card) -> None:
    """The metrics are the whole search's, and are named as the candidates' are."""
    assert card.training
    assert card.evidence
    parts = {key: value for key, value in card.training.candidate.items() if key != "name"}
    metrics = {name: figure.value for name, figure in card.evidence.metrics.items()}
    note = f"Winner: {card.training.candidate['name']}. {card.training.protocol}"
    run.log(
        parts | {"features": ", ".join(card.features), "threshold": card.threshold.value},
        metrics | {"inputs": len(card.features)},
        {"mlflow.note.content": note},
    )
