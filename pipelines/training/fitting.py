"""From a cohort to a version that is ready to be registered."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.evidence.gather import gather_evidence, measure_latest
from pipelines.selectors.unmeasured import MOST_REFUSED, refused
from pipelines.tables.loading import require_events
from pipelines.training import checks
from pipelines.training.options import TrainingOptions
from pipelines.training.packaging import describe_threshold, package
from pipelines.training.search.input_counts import by_input_count
from pipelines.training.search.nested import HeldOut, Search, search
from pipelines.training.search.splitters import Design, design_of
from pipelines.training.search.stability import affordable_refits, measure_stability
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from pipelines.training.starting import Start, compare_with_start
from pipelines.training.summaries import CandidateRun, library_versions
from schemas.counterparts import counterparts
from schemas.errors import UserError
from schemas.text.messages import Option
from schemas.training import Training
from scoring.storage.files import StoredModel

# The rest of a time budget is kept for the refits and the report.
SEARCH_SHARE = 0.75


@dataclass
class Fitted:
    """What a search found. `stored` and `held_out` are absent when no candidate may be stored."""

    cohort: Cohort
    leaderboard: list[CandidateRun] = field(default_factory=list)
    stored: StoredModel | None = None
    held_out: HeldOut | None = None
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Adds the time that the block takes to `seconds`."""
        started = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - started


def fit_version(
    options: TrainingOptions,
    cohort: Cohort,
    workers: Workers,
    start: Start | None = None,
    site_values: Mapping[str, str] | None = None,
) -> Fitted:
    """Compare the candidates, fit the winner on everyone, and gather its evidence.

    The options must already be applied to the cohort's definition. `site_values`, such as the
    region, go to the published scores that it is compared with. No registry is touched.
    """
    require_events(cohort, has_start=start is not None)
    cohort, follow_up_notes = checks.without_unfollowed_fields(cohort)
    definition, fitted, study = cohort.definition, Fitted(cohort), _study(options, cohort, start)
    design = design_of(cohort, study.seed, study.sample_size if study.is_large else None)
    budget, started = options.seconds, time.time()

    with fitted.timing("search"):
        found = search(
            study,
            options.candidates(),
            [*design.final, *design.outer, *design.latest],
            workers,
            may_win=partial(_may_win, options, study),
            threshold=options.threshold or definition.threshold,
            deadline=budget and started + SEARCH_SHARE * budget,
        )
        if not found.contenders:
            fitted.leaderboard = found.leaderboard(design.outer, None)
            return fitted
        choice = found.choice(design.final)
        winner = found.contenders[choice.winner]
        candidate = winner.candidate
        fitted.held_out = held_out = found.estimate(design.outer, workers)
        fitted.leaderboard = found.leaderboard(design.outer, winner)
        final_fit = partial(study.fit, candidate, study.weigh())
        [pipeline] = workers.map("Fitting the winner", [final_fit])

    with fitted.timing("interval"):
        refits = affordable_refits(study, winner, options.refits, budget and started + budget)
        stability, frequency = measure_stability(
            study, candidate, pipeline, choice.calibration, refits, workers
        )

    with fitted.timing("report"):
        threshold = describe_threshold(definition, options.threshold, choice)
        stored = package(
            study, candidate, pipeline, choice.calibration, threshold, start and start.stored
        )
        features = stored.card.features
        further = {
            "would_refuse": checks.would_refuse(cohort, features),
            "selection_frequency": frequency,
            "leaderboard": tuple(row.standing for row in fitted.leaderboard),
            **_comparisons(found, design, held_out, workers, start),
        }
        evidence = gather_evidence(
            cohort.take(held_out.rows),
            held_out.probability,
            held_out.predicted,
            study.seed,
            study.fields,
            site_values=site_values,
            threshold=threshold.value,
        ).model_copy(update=further)
        training = Training(
            trained_at=datetime.now(UTC),
            rows=len(cohort),
            events=cohort.count(study.y),
            data_sha256=cohort.sha256,
            seed=study.seed,
            preset=options.title,
            candidate={"name": candidate.name, **candidate.params()},
            protocol=design.protocol,
            versions=library_versions(),
            refits=refits,
            notes=(
                *(start.notes if start else ()),
                *follow_up_notes,
                *design.notes,
                *checks.on_the_inputs(study, candidate),
                *checks.on_the_result(cohort, features, evidence),
            ),
        )
        parts = {"stability": stability, "training": training, "evidence": evidence}
        fitted.stored = StoredModel.of(stored.graph, stored.card.model_copy(update=parts))
    return fitted


def _study(options: TrainingOptions, cohort: Cohort, start: Start | None) -> Study:
    definition = cohort.definition
    if start and start.stored.card.keeps_patient_rows and not options.allow_patient_rows:
        raise UserError(
            f"{definition.start_from} keeps patients' rows, and so would a model that extends it: "
            "pass ",
            Option("allow_patient_rows", True),
            " to store them.",
        )
    named = {*options.fields(definition), *definition.always}
    fields = [name for name in definition.fields if name in named and name not in definition.never]
    if not fields:
        raise UserError("No field is left to select from: each is listed under `never`.")
    if not start:
        return Study(cohort, fields, options.seed)
    found = counterparts(start.stored.card.definition, definition)
    taken = [found[name].name for name in start.stored.card.features]
    return Study(cohort, fields, options.seed, start.log_odds, taken)


def _comparisons(
    found: Search, design: Design, held_out: HeldOut, workers: Workers, start: Start | None
) -> dict[str, object]:
    """The parts of the evidence that take further fits."""
    study = found.study
    further: dict[str, object] = {"by_input_count": by_input_count(study, design.outer, workers)}
    if design.latest:
        latest, earlier = found.estimate(design.latest, workers), len(design.latest[0].train)
        further["by_date"] = measure_latest(
            study.cohort.take(latest.rows),
            latest.probability,
            latest.predicted,
            earlier,
            study.seed,
        )
    if start:
        first = found.contenders[0].candidate
        further["started_from"] = compare_with_start(
            start, study, first, design.outer, held_out, workers
        )
    return further


def _may_win(options: TrainingOptions, study: Study, candidate: Candidate) -> bool:
    """One that the user named need only be storable. The others must also keep every rule."""
    is_barred = candidate.keeps_patient_rows and not options.allow_patient_rows
    if candidate.comparison_only or is_barred:
        return False
    if options.names_one_candidate:
        return True
    if study.has_directions and not candidate.obeys_directions:
        return False
    if candidate.selector != "none":
        return True
    inputs = study.cohort.X[list(study.fields)].to_numpy()
    is_within_limit = len(study.fields) <= study.cohort.definition.max_features
    return is_within_limit and bool(refused(inputs).mean() <= MOST_REFUSED)
