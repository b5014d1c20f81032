"""How far a model would move had the training patients been a little different."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np

from pipelines.candidate import Candidate, Pipeline, has_standard_error, log_odds
from pipelines.training.search.crossfit import CrossFit
from pipelines.training.search.study import Study, WeightedRows, fields_of, is_costly
from pipelines.training.search.workers import Workers
from schemas.arrays import Floats, Ints
from schemas.card import Calibration, Stability
from scoring.statistics.resampling import bootstrap_rows

FEWEST_REFITS = 10
COSTLY_REFITS = 20
# Refits are cut so that together they read no more cells of the table than this.
CELL_BUDGET = 40_000_000
PROBED_PATIENTS = 5_000
MOST_BANDS = 12
PATIENTS_IN_A_BAND = 30


def affordable_refits(study: Study, winner: CrossFit, wanted: int, deadline: float | None) -> int:
    """As many of the `wanted` refits as the time, the table's size and the winner's cost allow."""
    if deadline:
        each = 2 * fmean(fit.seconds for fit in winner.fits.values())
        wanted = min(wanted, int((deadline - time.time()) / each))
    most = COSTLY_REFITS if is_costly(winner.candidate) else wanted
    return max(min(wanted, CELL_BUDGET // int(study.X.size), most), FEWEST_REFITS)


def measure_stability(
    study: Study,
    candidate: Candidate,
    pipeline: Pipeline,
    calibration: Calibration,
    refits: int,
    workers: Workers,
) -> tuple[Stability | None, dict[str, float]]:
    """The spread of refits on bootstrap samples, and the share that selected each field.

    A model with standard errors of its own needs no spread, so only its selector is fitted again.
    """
    if has_standard_error(pipeline):
        selecting = [partial(_reselect, study, candidate, draw) for draw in range(refits)]
        return None, _shares(workers.map("Selecting on samples", selecting))
    probed = np.random.default_rng(study.seed).permutation(len(study.y))[:PROBED_PATIENTS]
    tasks = [partial(_refit, study, candidate, probed, draw) for draw in range(refits)]
    refitted, selections = zip(*workers.map("Refitting on samples", tasks), strict=True)

    original = log_odds(pipeline, study.X.take(probed))
    shifts = calibration.slope * (np.array(refitted) - original)
    served = calibration.slope * original + calibration.intercept
    n_bands = min(MOST_BANDS, max(len(probed) // PATIENTS_IN_A_BAND, 1))
    bands = np.array_split(np.argsort(served, kind="stable"), n_bands)
    low, high = np.array([np.quantile(shifts[:, band], [0.025, 0.975]) for band in bands]).T
    stability = Stability(
        refits=refits,
        log_odds=tuple(float(served[band].mean()) for band in bands),
        below=tuple(np.maximum(-low, 0)),
        above=tuple(np.maximum(high, 0)),
    )
    return stability, _shares(selections)


def _draw(study: Study, draw: int) -> WeightedRows:
    """A bootstrap sample of the patients whose outcome is known, in which both outcomes occur."""
    rows, weight = study.weigh()
    patient = np.unique(study.cohort.patient[rows], return_inverse=True)[1]
    rng = np.random.default_rng([study.seed, draw])
    while True:
        drawn = bootstrap_rows(patient, rng)
        if np.ptp(study.y[rows[drawn]]):
            return WeightedRows(rows[drawn], weight[drawn])


def _reselect(study: Study, candidate: Candidate, draw: int) -> list[str]:
    return fields_of(study.select(candidate, _draw(study, draw)))


def _refit(study: Study, candidate: Candidate, probed: Ints, draw: int) -> tuple[Floats, list[str]]:
    pipeline = study.fit(candidate, _draw(study, draw))
    return log_odds(pipeline, study.X.take(probed)), fields_of(pipeline["select"])


def _shares(selections: Sequence[list[str]]) -> dict[str, float]:
    counts = Counter(name for selection in selections for name in selection)
    return {name: count / len(selections) for name, count in counts.most_common()}
