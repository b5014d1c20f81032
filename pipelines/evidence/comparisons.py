"""The model against published scores, on the same patients and the same bootstrap samples."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from pipelines.clinical_scores import published_scores
from pipelines.clinical_scores.base import NO_PAIN, Patients
from pipelines.columns import groups_of
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition
from schemas.evidence import Comparison
from scoring.statistics.curves import roc_curve
from scoring.statistics.metrics import Resampled, estimates, has_enough_of_each, resample_metrics

EVERYONE = "all who have the score's inputs"
WITH_PAIN = "those with chest pain"
_PAINLESS_ARE_SICKER = (
    "Here the patients without chest pain had more disease than those with it. Every pre-test "
    "score ranks them lowest, so the comparison on all patients flatters the model: the one on "
    "those with chest pain is fairer."
)


def compare_with_scores(
    definition: Definition, X: pd.DataFrame, y: Ints, p: Floats, seed: int
) -> Iterator[Comparison]:
    """A score is skipped when too few patients have all its inputs."""
    patients, groups = Patients(definition, X), groups_of(X)

    def resample(risk: Floats, rows: Mask) -> dict[str, Resampled]:
        return resample_metrics(y[rows], risk[rows], None, groups[rows], seed)

    @cache
    def resample_model(rows: bytes) -> dict[str, Resampled]:
        return resample(p, np.frombuffer(rows, dtype=bool))

    for name, score in published_scores(definition).items():
        risk = score.risk(patients)
        scored = np.isfinite(risk)
        cohorts = {EVERYONE: scored}
        if score.needs_symptoms:
            painless = patients.chest_pain == NO_PAIN
            if _are_sicker(y[scored & painless], y[scored & ~painless]):
                cohorts[WITH_PAIN] = scored & ~painless
        for label, rows in cohorts.items():
            if not has_enough_of_each(y[rows]):
                continue
            ours, theirs = resample_model(rows.tobytes()), resample(risk, rows)
            yield Comparison(
                name=name,
                title=score.title,
                patients=label,
                rows=rows.sum(),
                events=y[rows].sum(),
                model_auroc=estimates(ours)["auroc"],
                score_auroc=estimates(theirs)["auroc"],
                auroc_difference=ours["auroc"].minus(theirs["auroc"]).estimate(),
                brier_difference=ours["brier"].minus(theirs["brier"]).estimate(),
                score_mean_risk=risk[rows].mean(),
                score_roc=roc_curve(y[rows], risk[rows]),
                caveat=score.caveat,
                warning=_PAINLESS_ARE_SICKER if WITH_PAIN in cohorts else None,
            )


def _are_sicker(some: Ints, others: Ints) -> bool:
    return bool(some.size and others.size and some.mean() > others.mean())
