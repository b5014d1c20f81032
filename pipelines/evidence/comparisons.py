"""The model against scores and other versions, on the same patients and bootstrap samples."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from pipelines.cohort import Cohort
from pipelines.evidence.measuring import can_measure, resample
from pipelines.graphs.equations import Applied, apply_version, load_equation
from pipelines.graphs.equations.table_fields import without_chest_pain
from schemas.arrays import Floats, Mask
from schemas.definition import ScoreColumn
from schemas.errors import NotFoundError
from schemas.evidence import Comparison
from schemas.figures import SMALLEST_CELL, Decisions
from schemas.text.messages import for_shell
from scoring.statistics.curves import decision_curve, roc_curve
from scoring.statistics.metrics import Resampled, estimates
from scoring.statistics.reclassification import reclassify

EVERYONE = "all who have the score's inputs"
IN_DOUBT = "eligibility in doubt"
WITH_PAIN = "those with chest pain"
_PAINLESS_ARE_SICKER = (
    "Here the patients without chest pain had more disease than those with it. Every pre-test "
    "score ranks them lowest, so the comparison on all patients flatters the model: the one on "
    "those with chest pain is fairer."
)
_ANOTHER_HORIZON = "Its horizon is not that of these outcomes, so only its ranking is compared."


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


class _Absent(NamedTuple):
    title: str
    why: str


class Compared(NamedTuple):
    """The comparisons, by title why any could not be made, and one decision curve for all."""

    comparisons: tuple[Comparison, ...]
    not_compared: dict[str, str]
    decisions: Decisions | None


def compare_with_scores(
    cohort: Cohort,
    probability: Floats,
    predicted: Mask,
    threshold: float | None,
    seed: int,
    site_values: Mapping[str, str],
    comparators: Mapping[str, Applied],
) -> Compared:
    """Compares with the definition's `scores`, and with every one of `comparators`."""

    @cache
    def resample_model(mask: bytes) -> tuple[Cohort, dict[str, Resampled]]:
        rows = np.frombuffer(mask, dtype=bool)
        part = cohort if rows.all() else cohort.take(rows)
        return part, resample(part, probability[rows], seed)

    comparisons, not_compared, risks = [], {}, {}
    for named in dict.fromkeys([*cohort.definition.scores, *comparators]):
        if isinstance(named, ScoreColumn):
            score = _read_column(cohort, named)
        else:
            score = _apply(cohort, named, site_values, comparators.get(named))
        if isinstance(score, _Absent):
            not_compared[score.title] = score.why
            continue
        subsets = _subsets(cohort, score)
        if EVERYONE not in subsets:
            not_compared[score.title] = _too_few(score)
        elif score.is_probability:
            risks[score.title] = score.values
        for patients, rows in subsets.items():
            warning = _PAINLESS_ARE_SICKER if WITH_PAIN in subsets else None
            part, ours = resample_model(rows.tobytes())
            theirs = score._replace(values=score.values[rows])
            comparison = _compare(part, ours, theirs, seed, patients, warning)
            if score.is_probability and threshold is not None:
                (y, weight), reached = part.labels(), theirs.values.round(13) >= threshold
                moves = reclassify(y, predicted[rows], reached, weight, part.patient, seed)
                comparison = comparison.model_copy(update={"reclassification": moves})
            comparisons.append(comparison)
    return Compared(tuple(comparisons), not_compared, _decisions(cohort, probability, risks))


def _decisions(
    cohort: Cohort, probability: Floats, risks: Mapping[str, Floats]
) -> Decisions | None:
    if not risks:
        return None
    rows = np.isfinite(np.sum(list(risks.values()), axis=0))
    part = cohort if rows.all() else cohort.take(rows)
    if not can_measure(part):
        return None
    y, weight = part.labels()
    return Decisions(
        rows=len(part),
        observed_rate=np.average(y, weights=weight),
        model=decision_curve(y, probability[rows], weight),
        scores={title: decision_curve(y, risk[rows], weight) for title, risk in risks.items()},
    )


def _apply(
    cohort: Cohort, named: str, site_values: Mapping[str, str], applied: Applied | None
) -> _Score | _Absent:
    try:
        applied = applied or apply_version(
            load_equation(named), cohort.definition, cohort.X, site_values
        )
    except NotFoundError as error:
        return _Absent(named, for_shell(error))
    card = applied.card
    # Versions share a title, so only a published equation goes by its own.
    title = card.definition.title if card.provenance == "published" and ":" not in named else named
    if applied.obstacle:
        return _Absent(title, f"It cannot be worked out, because {applied.obstacle}.")
    unsure = cohort.in_doubt_for(card.definition) & ~np.isnan(applied.log_odds)
    left_out = Counter(applied.left_out) + Counter({IN_DOUBT: int(unsure.sum())})
    risk = np.where(unsure, np.nan, applied.probability)
    outcome = card.definition.outcome
    caveats = [f"Its outcome is: {outcome.label}.", *card.limits, *applied.notes]
    is_alike = outcome.horizon_years == cohort.definition.outcome.horizon_years
    if not is_alike:
        caveats.append(_ANOTHER_HORIZON)
    score = _Score(named, title, risk, left_out, " ".join(caveats), is_alike)
    if "main_symptom" in card.inputs:
        return score._replace(painless=without_chest_pain(cohort.definition, cohort.X))
    return score


def _read_column(cohort: Cohort, column: ScoreColumn) -> _Score | _Absent:
    name, title = column.column, column.title or column.column
    if name not in cohort.scores:
        return _Absent(title, f"The table has no column {name}.")
    values = cohort.scores[name] / (100 if column.scale == "percent" else 1)
    blank = np.isnan(values)
    caveat = f"It was read from the column {name}, and is taken to rise with risk."
    score = _Score(name, title, values, {"no number in the column": int(blank.sum())}, caveat)
    if column.scale == "points":
        # Only their order counts, so the points are replaced by ranks between 0 and 1.
        points, rank = np.unique(values, return_inverse=True)
        ranks = np.where(blank, np.nan, (rank + 0.5) / len(points))
        return score._replace(values=ranks, is_probability=False)
    return score


def _subsets(cohort: Cohort, score: _Score) -> dict[str, Mask]:
    y, scored = cohort.y, np.isfinite(score.values)
    subsets = {EVERYONE: scored}
    if score.painless is not None:
        with_pain, without = scored & ~score.painless, scored & score.painless
        if with_pain.any() and without.any() and y[without].mean() > y[with_pain].mean():
            subsets[WITH_PAIN] = with_pain
    return {label: rows for label, rows in subsets.items() if can_measure(cohort.take(rows))}


def _too_few(score: _Score) -> str:
    reasons = "; ".join(f"{why} ({rows:,})" for why, rows in score.left_out.items() if rows)
    return (
        f"Of the {np.isfinite(score.values).sum():,} rows that have it, fewer than "
        f"{SMALLEST_CELL} are known to have one of the two outcomes."
    ) + (f" Rows left out: {reasons}." if reasons else "")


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
    mean_risk = np.average(score.values, weights=cohort.share)
    return Comparison(
        name=score.name,
        title=score.title,
        patients=patients,
        rows=len(y),
        events=cohort.count(y),
        observed_rate=np.average(y, weights=weight),
        model_auroc=estimates(ours)["auroc"],
        score_auroc=estimates(theirs)["auroc"],
        auroc_difference=ours["auroc"].minus(theirs["auroc"]).estimate(),
        brier_difference=brier_difference if score.is_probability else None,
        score_mean_risk=mean_risk if score.is_probability else None,
        score_roc=roc_curve(y, score.values, weight),
        caveat=score.caveat,
        warning=warning,
        left_out={why: rows for why, rows in score.left_out.items() if rows},
    )
