"""Scores a site's file as the service would, and gathers the same evidence as training does."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from pipelines.evidence import gather_evidence
from pipelines.report import with_report
from pipelines.tables import CheckedRows, read_patients
from pipelines.tables.cohort import file_sha256
from pipelines.tracking import Run, start_run
from pipelines.validation.recalibration import recalibrated
from schemas.card import Card
from schemas.errors import UserError
from schemas.evidence import COMMONEST_REASONS, Evidence, Refused, Validated
from scoring.inference.scorer import Scorer
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from scoring.storage.stored import REPORT_FILE, StoredModel

FEWEST_ROWS = 10


@dataclass
class Validation:
    version: int
    # The figures on the version's own card.
    developed: Evidence
    # The version's graph, with the site's evidence and report.
    measured: StoredModel
    run_id: str | None = None
    recalibrated: StoredModel | None = None
    challenger: int | None = None

    def summary(self) -> dict[str, Any]:
        card = self.measured.card
        summary = {"model": card.definition.name, "version": self.version, "run_id": self.run_id}
        summary |= card.evidence.summary()
        if self.recalibrated:
            figures = self.recalibrated.card.evidence.summary()
            return summary | {"recalibrated": {"version": self.challenger, **figures}}
        return summary


def validate_version(
    settings: Settings,
    name: str,
    version: int | None,
    path: Path,
    encoding: str,
    *,
    recalibrate: bool,
) -> Validation:
    registry = Registry(settings)
    version = version or registry.resolve(name)
    stored = registry.fetch(name, version)
    card, scorer = stored.card, Scorer(stored)
    patients = read_patients(scorer.schema, path, encoding, card)
    sha256, refused = file_sha256(path), _refused(patients)
    _require_new_patients(card, sha256, patients, refused)

    cohort = patients.cohort(card.definition, sha256)
    X = cohort.X
    scores = scorer.score(X[card.features].to_numpy(), explain=False)
    site = Validated(
        version=version,
        validated_at=datetime.now(UTC),
        data_sha256=sha256,
        refused=refused,
        imputed=X[card.features].isna().mean().to_dict(),
    )
    evidence = gather_evidence(cohort, scores.probability, scores.prediction, 0)
    measured = card.model_copy(update={"evidence": evidence.model_copy(update={"validated": site})})
    found = Validation(version, card.evidence, with_report(StoredModel.of(stored.graph, measured)))
    if recalibrate:
        found.recalibrated = with_report(recalibrated(stored, site, cohort))

    with start_run(registry, settings, name, f"validation of version {version}") as run:
        found.run_id = run.id
        _log(run, "validation", found.measured)
    if found.recalibrated:
        with start_run(registry, settings, name, f"recalibration of version {version}") as run:
            _log(run, "recalibration", found.recalibrated)
            found.challenger, _ = registry.register(found.recalibrated, run.id)
    return found


def _refused(patients: CheckedRows) -> Refused:
    refused, outcome = ~patients.accepted, patients.outcome
    known = outcome[refused & ~np.isnan(outcome)]
    return Refused(
        rows=refused.sum(),
        event_rate=known.mean() if known.size else None,
        reasons=dict(Counter(patients.refusals[refused]).most_common(COMMONEST_REASONS)),
    )


def _require_new_patients(card: Card, sha256: str, patients: CheckedRows, refused: Refused) -> None:
    learned_from = card.training.data_sha256, *card.training.recalibrated_on
    if sha256 in learned_from:
        raise UserError(
            "This version learned from that very file, so its figures there would flatter it: "
            "give new patients, or read the cross-validated figures in its report."
        )
    if (accepted := patients.accepted.sum()) < FEWEST_ROWS:
        cause = f" The commonest refusal: {next(iter(refused.reasons))}" if refused.rows else ""
        raise UserError(
            f"Only {accepted} of {len(patients.rows):,} rows can be scored: give at least "
            f"{FEWEST_ROWS}, or train on the inputs that this site has with `--features`.{cause}"
        )


def _log(run: Run, role: str, stored: StoredModel) -> None:
    evidence = stored.card.evidence
    assert evidence.validated
    run.log(
        {
            "dataset": stored.card.definition.name,
            "version": evidence.validated.version,
            "data_sha256": evidence.validated.data_sha256,
            "rows": evidence.rows,
            "refused_rows": evidence.validated.refused.rows,
        },
        evidence.summary()["metrics"],
        {"role": role},
    )
    run.log_file(REPORT_FILE, stored.report or b"")
