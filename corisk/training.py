"""Runs a training for a command, and prints what came of it."""

from dataclasses import replace
from typing import Any

from corisk.console import print_json, print_table, remark
from pipelines.cohort import Cohort
from pipelines.drafting import suspect_columns
from pipelines.request import TrainingOptions
from pipelines.tables import load_cohort
from pipelines.training import Trained, train
from schemas.catalogue import load_definition
from schemas.records import RecordSchema
from scoring.storage.settings import Settings

SUSPICIOUS_AUROC = 0.95
NOTABLY_REFUSED = 0.05


def run_training(request: TrainingOptions, settings: Settings) -> Trained:
    definition = load_definition(request.name, settings.datasets_dir)
    request.candidates()  # a misspelt part should fail before a table is fetched
    fields = request.fields(definition)
    cohort = load_cohort(definition, settings, request.data, request.encoding, fields)
    return train_cohort(request, cohort, settings)


def train_cohort(request: TrainingOptions, cohort: Cohort, settings: Settings) -> Trained:
    remark(f"{request.name}: {len(cohort.y):,} rows, {cohort.y.sum():,} with the outcome.")
    for note in cohort.notes:
        remark(note)
    trained = train(request, cohort, settings)
    if trained.stored and trained.stored.card.evidence.metrics["auroc"].value > SUSPICIOUS_AUROC:
        used = cohort.X[trained.stored.card.features]
        suspects = ", ".join(suspect_columns(replace(cohort, X=used)))
        remark(
            f"An AUROC above {SUSPICIOUS_AUROC} often means that an input gives the outcome away. "
            f"Check that these were known at the moment of prediction: {suspects}."
        )
    if trained.stored:
        _remark_on_gaps(cohort, trained.stored.card.features)
    return trained


def _remark_on_gaps(cohort: Cohort, features: list[str]) -> None:
    gaps = cohort.X[features].isna()
    allowed = RecordSchema(cohort.definition, features).most_unmeasured
    if (share := (gaps.sum(axis=1) > allowed).mean()) > NOTABLY_REFUSED:
        sparsest = gaps.mean().sort_values(ascending=False, kind="stable").index[: allowed + 1]
        remark(
            f"This version would refuse {share:.0%} of these rows, which lack more than {allowed} "
            f"of its inputs. To answer more, use `--features` without {', '.join(sparsest)}."
        )


def print_result(name: str, trained: Trained, *, as_json: bool) -> None:
    if as_json:
        print_json(_summary(name, trained))
        return
    rows = [
        (
            result.candidate.name,
            *(f"{metrics[key]:.4f}" if metrics else "" for key in ("log_loss", "auroc", "brier")),
            f"{metrics['inputs']:.0f}" if metrics else "",
            result.error or ("" if role == "contender" else role),
        )
        for result, metrics, role in trained.leaderboard
    ]
    print_table(("Candidate", "Log loss", "AUROC", "Brier", "Inputs", ""), rows, "Leaderboard")
    if trained.stored is None:
        return
    card = trained.stored.card
    if not card.evidence.leaderboard[0].winner:
        print("The default gives way only to a contender that beats it by two standard errors.")
    print(f"Inputs: {', '.join(card.features)}")
    print(f"Threshold: {card.threshold.value:g}\n{card.threshold.note}")
    print(headline(name, trained))
    if trained.alias != "champion":
        print(f"To serve it, run: corisk promote {name} {trained.version}")


def headline(name: str, trained: Trained) -> str:
    assert trained.stored
    auroc = trained.stored.card.evidence.metrics["auroc"]
    return f"Registered {name} version {trained.version} as {trained.alias}: AUROC {auroc}."


def _summary(name: str, trained: Trained) -> dict[str, Any]:
    summary: dict[str, Any] = {"model": name, "version": trained.version, "alias": trained.alias}
    if trained.stored:
        card = trained.stored.card
        summary |= {
            "candidate": card.training.candidate["name"],
            "features": card.features,
            "threshold": card.threshold.model_dump(),
            "protocol": card.training.protocol,
            "refits": card.stability.refits,
            "graph_sha256": card.graph_sha256,
            **card.evidence.summary(),
        }
    leaderboard = [
        {"candidate": result.candidate.name, "role": role, "error": result.error, **metrics}
        for result, metrics, role in trained.leaderboard
    ]
    seconds = {stage: round(spent, 3) for stage, spent in trained.seconds.items()}
    return summary | {"leaderboard": leaderboard, "run_id": trained.run_id, "seconds": seconds}
