"""The ways to use a starting model, compared on the same unseen patients."""

from collections.abc import Mapping

import numpy as np

from pipelines.cohort import Cohort
from pipelines.evidence.measuring import can_measure, performance, resample
from schemas.arrays import Floats
from schemas.evidence import Approach, StartedFrom

# What each approach is called, given the starting model's name.
APPROACHES = {
    "published": "{} as it stands",
    "recalibrated": "{} recalibrated",
    "extended": "{} extended",
    "from_nothing": "a model trained from nothing",
}


def compare_approaches(
    cohort: Cohort, model: str, probabilities: Mapping[str, Floats], seed: int
) -> StartedFrom | None:
    """The figures of each approach on the rows that all can score, or None if those are too few.

    `probabilities` are held out, and NaN where an approach gives none. Their keys are those of
    `APPROACHES`.
    """
    rows = np.isfinite(np.sum(list(probabilities.values()), axis=0))
    scored = cohort.take(rows)
    if not can_measure(scored):
        return None
    drawn = {name: resample(scored, risk[rows], seed) for name, risk in probabilities.items()}
    ours = drawn["extended"]
    approaches = {
        name: Approach(
            performance=performance(scored, probabilities[name][rows], theirs),
            auroc_gain=None if theirs is ours else ours["auroc"].minus(theirs["auroc"]).estimate(),
            brier_gain=None if theirs is ours else theirs["brier"].minus(ours["brier"]).estimate(),
        )
        for name, theirs in drawn.items()
    }
    return StartedFrom(model=model, left_out=(~rows).sum(), approaches=approaches)
