"""From a cohort to a version that is ready to be registered."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from statistics import fmean

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.evaluation.crossfit import CrossFit
from pipelines.evaluation.input_counts import by_input_count
from pipelines.evaluation.nested import HeldOut, search
from pipelines.evaluation.splitters import ByPatient, BySite
from pipelines.evaluation.stability import affordable_refits, measure_stability
from pipelines.evaluation.study import SAMPLE_ROWS, Study
from pipelines.evaluation.workers import Workers
from pipelines.evidence import gather_evidence
from pipelines.packaging import describe_threshold, library_versions, package
from pipelines.report import with_report
from pipelines.selectors.unmeasured import MOST_REFUSED, refused
from pipelines.training import checks
from pipelines.training.leaderboard import LeaderboardRow, rank
from pipelines.training.options import TrainingOptions
from schemas.training import Training
from scoring.storage.stored import StoredModel

# The rest of a time budget is kept for the refits and the report.
SEARCH_SHARE = 0.75


@dataclass
class Fitted:
    """What a search found. `stored` and `held_out` are absent when no candidate may be stored."""

    cohort: Cohort
    leaderboard: list[LeaderboardRow] = field(default_factory=list)
    stored: StoredModel | None = None
    held_out: HeldOut | None = None
    # What the user should know about this model.
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Adds the time that the block takes to `seconds`."""
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started


def fit_version(options: TrainingOptions, cohort: Cohort, workers: Workers) -> Fitted:
    """Compare the candidates, fit the winner on everyone, and gather its evidence.

    The options must already be applied to the cohort's definition. No registry is touched.
    """
    checks.require_events(cohort)
    definition, fitted = cohort.definition, Fitted(cohort)
    study = Study(cohort, options.fields(definition), options.seed)
    by_patient = ByPatient(cohort, study.seed, holdout=study.is_large)
    splitter = by_patient if cohort.site is None else BySite(cohort, study.seed)
    folds, final_splits = splitter.outer(), by_patient.splits()
    budget, started = options.seconds, time.time()
    with fitted.timing("search"):
        found = search(
            study,
            options.candidates(),
            [*final_splits, *folds],
            workers,
            may_win=partial(_may_win, options, study),
            threshold=options.threshold or definition.threshold,
            deadline=budget and started + SEARCH_SHARE * budget,
        )
        if not found.contenders:
            fitted.leaderboard = rank(found, folds, None)
            return fitted
        choice = found.choice(final_splits)
        winner = found.contenders[choice.winner]
        fitted.held_out = held_out = found.estimate(folds, workers)
        fitted.leaderboard = rank(found, folds, winner)
        final_fit = partial(study.fit, winner.candidate, study.weigh())
        [pipeline] = workers.map("Fitting the winner", [final_fit])

    with fitted.timing("interval"):
        refits = _refits(study, winner, options.refits, budget and started + budget)
        stability, frequency = measure_stability(
            study, winner.candidate, pipeline, choice.calibration, refits, workers
        )

    with fitted.timing("report"):
        evidence = gather_evidence(
            cohort.take(held_out.rows), held_out.probability, held_out.predicted, study.seed
        ).model_copy(
            update={
                "selection_frequency": frequency,
                "by_input_count": by_input_count(study, folds, workers),
                "leaderboard": tuple(row.standing for row in fitted.leaderboard),
            }
        )
        protocol = splitter.describe()
        if study.is_large:
            protocol += f" Candidates were compared on a subsample of about {SAMPLE_ROWS:,} rows."
        training = Training(
            trained_at=datetime.now(UTC),
            rows=len(study.y),
            events=study.y.sum(),
            data_sha256=cohort.sha256,
            seed=study.seed,
            preset=options.title,
            candidate={"name": winner.candidate.name, **winner.candidate.params()},
            protocol=protocol,
            versions=library_versions(),
            refits=refits,
        )
        threshold = describe_threshold(definition, options.threshold, choice)
        stored = package(
            cohort, winner.candidate, pipeline, choice, threshold, stability, training, evidence
        )
        fitted.stored = with_report(stored)
        fitted.notes += checks.on_the_inputs(study, winner.candidate)
        fitted.notes += checks.on_the_result(cohort, stored.card)
    return fitted


def _may_win(options: TrainingOptions, study: Study, candidate: Candidate) -> bool:
    """One that the user named need only be storable. The others must also keep every rule."""
    if candidate.comparison_only or (
        candidate.keeps_patient_rows and not options.allow_patient_rows
    ):
        return False
    if options.names_one_candidate:
        return True
    if checks.directed(study) and not candidate.obeys_directions:
        return False
    if candidate.selector != "none":
        return True
    definition = study.cohort.definition
    inputs = study.cohort.X[[name for name in study.fields if name not in definition.never]]
    is_within_limit = inputs.shape[1] <= definition.max_features
    return is_within_limit and bool(refused(inputs.to_numpy()).mean() <= MOST_REFUSED)


def _refits(study: Study, winner: CrossFit, wanted: int, deadline: float | None) -> int:
    if deadline:
        each = 2 * fmean(fit.seconds for fit in winner.fits.values())
        wanted = min(wanted, int((deadline - time.time()) / each))
    return affordable_refits(study, winner.candidate, wanted)
