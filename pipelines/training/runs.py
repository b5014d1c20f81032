"""Writes a finished search to MLflow, and registers its winner."""

from collections.abc import Mapping
from functools import cache, partial

import pandas as pd

from pipelines.evidence.report import render_report
from pipelines.training.summaries import CandidateRun, Recorded, SearchRun, library_versions
from pipelines.training.tracking import Run, start_run, uninterrupted
from schemas.card import Card
from scoring.storage.changes import RegistryEditor
from scoring.storage.settings import Settings


def write_runs(search: SearchRun, settings: Settings) -> Recorded:
    """A run for the search, with a child for each candidate. None is left running."""
    registry, name = RegistryEditor(settings), f"{search.params['preset']} search"
    start = partial(start_run, registry, settings, str(search.params["dataset"]))
    with start(name, search.started) as run:
        versions = {f"version.{key}": number for key, number in library_versions().items()}
        run.log(search.params, tags={"role": "search", **versions})
        # The UI lists the newest run first.
        for candidate in reversed(search.candidates):
            with start(candidate.name, parent=run) as child:
                _log_candidate(child, candidate, search.params)
        if not (stored := search.winner):
            return Recorded(run.id)
        _log_winner(run, stored.card)
        report = cache(partial(render_report, stored))
        with uninterrupted():
            version, alias = registry.register(stored, run.id, report)
            run.log(tags={"mlflow.runName": f"version {version}: {name}"})
            run.end()
        return Recorded(run.id, version, alias, report(version))


def _log_candidate(run: Run, row: CandidateRun, shared: Mapping[str, object]) -> None:
    tags = {"role": row.role} | ({"mlflow.note.content": row.error} if row.error else {})
    run.log({**shared, **row.params}, row.metrics, tags)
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
