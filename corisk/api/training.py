"""`corisk.train`"""

import html
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from corisk.api import registry
from corisk.api.arguments import function_of
from pipelines.cohort import Cohort
from pipelines.evidence.conclusions import conclude
from pipelines.evidence.report import in_a_notebook
from pipelines.tables import TableSource
from pipelines.training.fitting import Fitted
from pipelines.training.options import TrainingOptions
from pipelines.training.out_of_fold import out_of_fold_table, write_out_of_fold
from pipelines.training.search.workers import start_workers
from pipelines.training.summaries import CandidateRun, Recorded
from pipelines.training.workflow import read_cohort, train_version
from schemas.card import Card
from schemas.errors import UserError
from schemas.figures import Conclusion
from schemas.options import Parts, Train, Training, values_of
from schemas.text.messages import Message, Option
from scoring.storage.atomic import replacing
from scoring.storage.registry import CHAMPION, Registry
from scoring.storage.settings import Settings


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A version that has just been trained and registered. A notebook shows its report."""

    model: str
    version: int
    # "use", "recalibrate", "do-not-use" or "unclear".
    verdict: str
    # "champion" or "challenger".
    alias: str
    # The inputs that were selected.
    features: list[str]
    # The headline figures, all from patients that no step had seen.
    metrics: dict[str, float]
    # The prediction behind those figures for each row, on the table's own index.
    out_of_fold: "pd.DataFrame" = field(repr=False)
    # The verdict's reasons, and then all else that the figures say.
    conclusions: list[Conclusion] = field(repr=False)
    # What was found on reading the table, and what to know about the model.
    notes: list[str] = field(repr=False)
    card: Card = field(repr=False)
    # One HTML file.
    report: str = field(repr=False)
    # Each candidate's name, role and own figures, the best first.
    leaderboard: list[dict[str, Any]] = field(repr=False)
    run_id: str = field(repr=False)
    # How long each stage took.
    seconds: dict[str, float] = field(repr=False)

    def __str__(self) -> str:
        assert self.card.evidence
        auroc = self.card.evidence.metrics["auroc"]
        registered = f"Registered {self.model} version {self.version} as {self.alias}"
        return f"Verdict: {self.verdict}. {registered}: AUROC {auroc}."

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(str(self))}</p>{in_a_notebook(self.report)}"

    def summary(self) -> dict[str, Any]:
        """Every figure, as `corisk train --json` prints it."""
        card = self.card
        assert card.training
        assert card.evidence
        return {
            "verdict": self.verdict,
            "model": self.model,
            "version": self.version,
            "alias": self.alias,
            "candidate": card.training.candidate["name"],
            "features": self.features,
            "threshold": card.threshold.model_dump(),
            "protocol": card.training.protocol,
            "refits": card.training.refits,
            "graph_sha256": card.graph_sha256,
            **card.evidence.summary(),
            "conclusions": [each.model_dump(mode="json") for each in self.conclusions],
            "notes": self.notes,
            "leaderboard": self.leaderboard,
            "run_id": self.run_id,
            "seconds": self.seconds,
        }


class NotRegisteredError(UserError):
    """The candidate was evaluated, but may not be stored. `summary` holds its figures."""

    def __init__(self, reason: str, summary: dict[str, Any]) -> None:
        super().__init__(reason)
        self.summary = summary


@function_of(Train)
def train(options: Train) -> TrainingResult:
    """Compare candidates by nested cross-validation, and register the winner as a new version.

    `data` is a DataFrame or a file. Raises `UserError` for anything that the caller can put right.
    """
    parts = {
        part: choice for part, choice in values_of(options, Parts).items() if choice is not None
    }
    training = TrainingOptions(parts=parts, **values_of(options, Training))
    settings, data, out_of_fold = Settings(), options.data, options.out_of_fold
    cohort = read_cohort(options, training, settings)
    # This also finds a registry that is down before the work, not after.
    Registry(settings).require_own_name(options.name)
    with (
        _private_file(Path(out_of_fold), cohort) if out_of_fold else nullcontext() as file,
        start_workers(options.dask_scheduler, progress=options.progress) as workers,
    ):
        fitted, recorded = train_version(training, cohort, settings, workers)
        result = _result(fitted, recorded, data.index if isinstance(data, pd.DataFrame) else None)
        if file:
            write_out_of_fold(result.out_of_fold, file)
    return promoted(result, force=options.force) if options.promote else result


def promoted(result: TrainingResult, *, force: bool) -> TrainingResult:
    """Makes the version the champion, as `promote` does."""
    if result.alias == CHAMPION:
        return result
    promotion = registry.promote(result.model, result.version, force=force)
    return replace(result, alias=CHAMPION, notes=[*result.notes, *promotion.notes])


def _private_file(path: Path, cohort: Cohort) -> AbstractContextManager[BinaryIO]:
    """It is opened before the work, so that a wrong path wastes no time."""
    if path.is_file() and TableSource(path).sha256() == cohort.sha256:
        raise UserError(Option("out_of_fold"), " would replace the input: give it another name.")
    return replacing(path, private=True)


def _result(fitted: Fitted, recorded: Recorded, index: pd.Index | None) -> TrainingResult:
    name = fitted.cohort.definition.name
    searched: dict[str, Any] = {
        "leaderboard": [
            {"candidate": row.name, "role": row.role, "error": row.error} | row.metrics
            for row in fitted.leaderboard
        ],
        "run_id": recorded.run_id,
        "seconds": {stage: round(spent, 3) for stage, spent in fitted.seconds.items()},
    }
    if not (fitted.stored and fitted.held_out and recorded.version and recorded.alias):
        summary = {"model": name, "version": None, "alias": None} | searched
        raise NotRegisteredError(_why_not_stored(fitted.leaderboard[0]), summary)
    card = fitted.stored.card
    assert card.evidence
    assert card.evidence.verdict
    assert card.training
    return TrainingResult(
        model=name,
        version=recorded.version,
        verdict=card.evidence.verdict.code,
        alias=recorded.alias,
        conclusions=conclude(card.evidence, card.definition),
        features=card.features,
        metrics={metric: figure.value for metric, figure in card.evidence.metrics.items()},
        out_of_fold=out_of_fold_table(fitted.cohort, fitted.held_out, index),
        notes=[*fitted.cohort.notes, *card.training.notes],
        card=card,
        report=recorded.report.decode(),
        **searched,
    )


def _why_not_stored(candidate: CandidateRun) -> str:
    if candidate.comparison_only:
        return (
            f"{candidate.name} is for comparison only, so it was evaluated but not registered; "
            "to register a model, select fields and use a soft vote."
        )
    return Message(
        f"{candidate.name} keeps patients' rows, so it was evaluated but not registered; pass ",
        Option("allow_patient_rows", True),
        " to store them.",
    )
