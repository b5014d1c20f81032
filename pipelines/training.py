"""One training, from a table to a registered version."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from statistics import fmean

import numpy as np

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.evaluation.choice import Choice
from pipelines.evaluation.input_counts import by_input_count
from pipelines.evaluation.nested import HeldOut, Search, search
from pipelines.evaluation.stability import affordable_refits, measure_stability
from pipelines.evaluation.study import Study
from pipelines.evaluation.workers import Workers, start_workers
from pipelines.evidence import gather_evidence
from pipelines.leaderboard import LeaderboardRow, log_candidates, rank
from pipelines.packaging import describe_threshold, library_versions, package
from pipelines.report import with_report
from pipelines.request import TrainingOptions
from pipelines.tracking import Run, start_run
from schemas.card import Card
from schemas.training import Training
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from scoring.storage.stored import REPORT_FILE, StoredModel

# The rest of a time budget is kept for the refits and the report.
SEARCH_SHARE = 0.75


@dataclass
class Trained:
    """`stored` is absent when no candidate may be stored; `version` until it is registered."""

    leaderboard: list[LeaderboardRow] = field(default_factory=list)
    stored: StoredModel | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    run_id: str | None = None
    version: int | None = None
    alias: str | None = None

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started


def train(request: TrainingOptions, cohort: Cohort, settings: Settings) -> Trained:
    started = time.time()
    registry = Registry(settings)
    registry.aliases()  # a registry that is down should fail before the work, not after
    with start_workers(request.dask_scheduler) as workers:
        trained = fit_version(request, cohort, workers)
    name = cohort.definition.name
    shared = {
        "dataset": name,
        "data_sha256": cohort.sha256,
        "rows": len(cohort.y),
        "preset": request.title,
        "max_features": request.input_limit(cohort.definition),
        "seed": request.seed,
    }
    with (
        trained.timing("tracking"),
        start_run(registry, settings, name, f"{request.title} search", started) as run,
    ):
        trained.run_id = run.id
        versions = {f"version.{name}": number for name, number in library_versions().items()}
        run.log(shared, tags={"role": "search", **versions})
        log_candidates(run, trained.leaderboard, shared)
        if stored := trained.stored:
            _log_winner(run, stored.card)
            run.log_file(REPORT_FILE, stored.report or b"")
            trained.version, trained.alias = registry.register(stored, run.id)
            run.log(tags={"mlflow.runName": f"version {trained.version}: {request.title} search"})
    return trained


def fit_version(request: TrainingOptions, cohort: Cohort, workers: Workers) -> Trained:
    """Everything that needs no registry."""
    definition, trained = cohort.definition, Trained()
    X = cohort.X[request.fields(definition)]
    study = Study(X, cohort.y, definition.levels, request.input_limit(definition), request.seed)
    budget, started = request.seconds, time.time()
    with trained.timing("search"):
        found = search(
            study,
            request.candidates(),
            partial(_may_win, request, study),
            request.threshold or definition.threshold,
            workers,
            budget and started + SEARCH_SHARE * budget,
        )
        if not found.contenders:
            trained.leaderboard = rank(found, None)
            return trained
        choice = found.choice(found.contenders)
        held_out = found.estimate(workers)
        trained.leaderboard = rank(found, found.contenders[choice.winner])
    deadline = budget and started + budget
    trained.stored = _finish(request, cohort, found, choice, held_out, trained, workers, deadline)
    return trained


def _may_win(request: TrainingOptions, study: Study, candidate: Candidate) -> bool:
    if candidate.comparison_only or (
        candidate.keeps_patient_rows and not request.allow_patient_rows
    ):
        return False
    is_over_limit = candidate.selector == "none" and study.X.shape[1] > (study.max_features or 0)
    return request.names_one_candidate or not is_over_limit


def _finish(
    request: TrainingOptions,
    cohort: Cohort,
    found: Search,
    choice: Choice,
    held_out: HeldOut,
    trained: Trained,
    workers: Workers,
    deadline: float | None,
) -> StoredModel:
    study, winner = found.study, found.contenders[choice.winner]
    candidate = winner.candidate
    with trained.timing("search"):
        final_fit = partial(study.fit, candidate, np.arange(len(study.y)))
        [pipeline] = workers.map("Fitting the winner", [final_fit])

    with trained.timing("interval"):
        wanted = request.refits
        if deadline:
            each = 2 * fmean(fit.seconds for fit in winner.fits.values())
            wanted = min(wanted, int((deadline - time.time()) / each))
        refits = affordable_refits(study, candidate, wanted)
        stability, frequency = measure_stability(
            study, candidate, pipeline, choice.calibration, refits, workers
        )

    with trained.timing("report"):
        rows, probability, predicted = held_out
        evidence = gather_evidence(
            cohort.take(rows), probability, predicted, study.seed
        ).model_copy(
            update={
                "selection_frequency": frequency,
                "by_input_count": by_input_count(study, workers),
                "leaderboard": tuple(entry.standing for entry in trained.leaderboard),
            }
        )
        training = Training(
            trained_at=datetime.now(UTC),
            rows=len(study.y),
            events=study.y.sum(),
            data_sha256=cohort.sha256,
            seed=study.seed,
            preset=request.title,
            candidate={"name": candidate.name, **candidate.params()},
            protocol=found.protocol,
            versions=library_versions(),
        )
        threshold = describe_threshold(cohort.definition, request.threshold, choice)
        stored = package(
            cohort, candidate, pipeline, choice, threshold, stability, training, evidence
        )
        return with_report(stored)


def _log_winner(run: Run, card: Card) -> None:
    """The metrics are the whole search's, and are named as the candidates' are."""
    parts = {key: value for key, value in card.training.candidate.items() if key != "name"}
    metrics = {name: figure.value for name, figure in card.evidence.metrics.items()}
    note = f"Winner: {card.training.candidate['name']}. {card.training.protocol}"
    run.log(
        parts | {"features": ", ".join(card.features), "threshold": card.threshold.value},
        metrics | {"inputs": len(card.features)},
        {"mlflow.note.content": note},
    )
