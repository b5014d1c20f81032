"""The model against published scores, on the same patients and the same bootstrap samples."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pipelines.clinical_scores import SCORES
from pipelines.clinical_scores.base import NO_PAIN, Patients
from pipelines.cohort import Cohort
from pipelines.evidence.measuring import can_measure, resample
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import ScoreColumn
from schemas.evidence import SMALLEST_CELL, Comparison
from scoring.statistics.curves import roc_curve
from scoring.statistics.metrics import Resampled, estimates

EVERYONE = "all who have the score's inputs"
WITH_PAIN = "those with chest pain"
_PAINLESS_ARE_SICKER = (
    "Here the patients without chest pain had more disease than those with it. Every pre-test "
    "score ranks them lowest, so the comparison on all patients flatters the model: the one on "
    "those with chest pain is fairer."
)


class _Score(NamedTuple):
    name: str
    title: str
    # NaN for the rows that `left_out` counts by reason.
    values: Floats
    left_out: dict[str, int]
    caveat: str
    is_probability: bool = True
    # For a score that was made for patients with symptoms, those who have none.
    painless: Mask | None = None


def compare_with_scores(
    cohort: Cohort, probability: Floats, seed: int
) -> tuple[tuple[Comparison, ...], dict[str, str]]:
    """The comparisons with the definition's `scores`, and by title why any could not be made."""

    @cache
    def resample_model(mask: bytes) -> tuple[Cohort, dict[str, Resampled]]:
        rows = np.frombuffer(mask, dtype=bool)
        part = cohort if rows.all() else cohort.take(rows)
        return part, resample(part, probability[rows], seed)

    comparisons, not_compared = [], {}
    for named in cohort.definition.scores:
        score = _equation(cohort, named) if isinstance(named, str) else _column(cohort, named)
        subsets = dict(_subsets(cohort, score))
        if EVERYONE not in subsets:
            not_compared[score.title] = _why_not(score)
        for patients, rows in subsets.items():
            warning = _PAINLESS_ARE_SICKER if WITH_PAIN in subsets else None
            part, ours = resample_model(rows.tobytes())
            theirs = score._replace(values=score.values[rows])
            comparisons.append(_compare(part, ours, theirs, seed, patients, warning))
    return tuple(comparisons), not_compared


def _equation(cohort: Cohort, name: str) -> _Score:
    score, patients = SCORES[name], Patients(cohort.definition, cohort.X)
    risk = score.risk(patients)
    painless = patients.chest_pain == NO_PAIN if score.needs_symptoms else None
    left_out = {"lack one of its inputs": int(np.isnan(risk).sum())}
    return _Score(name, score.title, risk, left_out, score.caveat, painless=painless)


def _column(cohort: Cohort, column: ScoreColumn) -> _Score:
    name, title = column.column, column.title or column.column
    caveat = f"It was read from the column {name}, and is taken to rise with risk."
    if name not in cohort.scores:
        absent = {f"The table has no column {name}.": len(cohort)}
        return _Score(name, title, np.full(len(cohort), np.nan), absent, caveat)
    values = cohort.scores[name] / (100 if column.scale == "percent" else 1)
    left_out = {"The column is blank.": int(np.isnan(values).sum())}
    if column.scale == "points":
        # Only their order counts, so the points are replaced by ranks between 0 and 1.
        points, rank = np.unique(values, return_inverse=True)
        ranks = np.where(np.isnan(values), np.nan, (rank + 0.5) / len(points))
        return _Score(name, title, ranks, left_out, caveat, is_probability=False)
    if (outside := (values < 0) | (values > 1)).any():
        # Those that happen to fit are not on the stated scale either.
        misread = {
            f"Its `scale` is {column.scale}, which {outside.sum():,} values exceed.": len(cohort)
        }
        return _Score(name, title, np.full(len(cohort), np.nan), misread, caveat)
    return _Score(name, title, values, left_out, caveat)


def _subsets(cohort: Cohort, score: _Score) -> Iterator[tuple[str, Mask]]:
    scored = np.isfinite(score.values)
    subsets = {EVERYONE: scored}
    if score.painless is not None:
        with_pain = scored & ~score.painless
        if _are_sicker(cohort.y[scored & score.painless], cohort.y[with_pain]):
            subsets[WITH_PAIN] = with_pain
    return ((label, rows) for label, rows in subsets.items() if can_measure(cohort.take(rows)))


def _why_not(score: _Score) -> str:
    scored = np.isfinite(score.values).sum()
    reasons = [f"{why} ({rows:,} rows)" for why, rows in score.left_out.items() if rows]
    if not scored:
        return " ".join(["It can be worked out for no row.", *reasons])
    few = (
        f"Of the {scored:,} rows that have it, fewer than {SMALLEST_CELL} had one of the outcomes."
    )
    return " ".join([few, *reasons])


def _compare(
    cohort: Cohort,
    ours: dict[str, Resampled],
    score: _Score,
    seed: int,
    patients: str,
    warning: str | None,
) -> Comparison:
    (y, weight), theirs = cohort.labels(), resample(cohort, score.values, seed)
    brier_difference = ours["brier"].minus(theirs["brier"]).estimate()
    return Comparison(
        name=score.name,
        title=score.title,
        patients=patients,
        rows=len(y),
        events=y.sum(),
        observed_rate=np.average(y, weights=weight),
        model_auroc=estimates(ours)["auroc"],
        score_auroc=estimates(theirs)["auroc"],
        auroc_difference=ours["auroc"].minus(theirs["auroc"]).estimate(),
        brier_difference=brier_difference if score.is_probability else None,
        score_mean_risk=score.values.mean() if score.is_probability else None,
        score_roc=roc_curve(y, score.values, weight),
        caveat=score.caveat,
        warning=warning,
        left_out={why: rows for why, rows in score.left_out.items() if rows},
    )


def _are_sicker(some: Ints, others: Ints) -> bool:
    return bool(some.size and others.size and some.mean() > others.mean())
