"""All the evidence about one set of predictions."""

import numpy as np

from pipelines.cohort import Cohort
from pipelines.columns import groups_of
from pipelines.evidence.comparisons import compare_with_scores
from pipelines.evidence.sample_size import check_sample_size
from pipelines.evidence.subgroups import measure_subgroups
from schemas.arrays import Floats, Mask
from schemas.evidence import Confusion, Evidence
from scoring.statistics import curves
from scoring.statistics.metrics import measure


def gather_evidence(cohort: Cohort, probability: Floats, predicted: Mask, seed: int) -> Evidence:
    """`probability` and `predicted` must come from models that never saw these patients."""
    definition, X, y = cohort.definition, cohort.X, cohort.y
    predicted = np.asarray(predicted, dtype=bool)
    overall = measure(y, probability, predicted, groups_of(X), seed)
    has_both = 0 < overall.events < overall.rows
    cells = np.bincount(2 * y + predicted, minlength=4)
    return Evidence(
        **dict(overall),
        confusion=Confusion(
            true_negatives=cells[0],
            false_positives=cells[1],
            false_negatives=cells[2],
            true_positives=cells[3],
        ),
        subgroups=tuple(measure_subgroups(definition, X, y, probability, predicted, seed)),
        roc=curves.roc_curve(y, probability) if has_both else None,
        calibration=curves.risk_groups(y, probability),
        decision=curves.decision_curve(y, probability),
        risk_with_outcome=curves.risk_histogram(probability[y == 1]),
        risk_without_outcome=curves.risk_histogram(probability[y == 0]),
        comparisons=tuple(compare_with_scores(definition, X, y, probability, seed)),
        sample_size=check_sample_size(definition, list(X), overall) if has_both else None,
    )
