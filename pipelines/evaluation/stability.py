"""How far a model would move had the training patients been a little different."""

from collections import Counter
from functools import partial

import numpy as np
from imblearn.pipeline import Pipeline

from pipelines.candidate import Candidate, log_odds
from pipelines.evaluation.study import Study, features_of, is_costly
from pipelines.evaluation.workers import Workers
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


def affordable_refits(study: Study, candidate: Candidate, wanted: int) -> int:
    affordable = CELL_BUDGET // int(study.X.size)
    most = COSTLY_REFITS if is_costly(candidate) else wanted
    return max(min(wanted, affordable, most), FEWEST_REFITS)


def measure_stability(
    study: Study,
    candidate: Candidate,
    pipeline: Pipeline,
    calibration: Calibration,
    refits: int,
    workers: Workers,
) -> tuple[Stability, dict[str, float]]:
    """The spread of refits on bootstrap samples, and the share that selected each field."""
    probed = np.random.default_rng(study.seed).permutation(len(study.y))[:PROBED_PATIENTS]
    tasks = [partial(_refit, study, candidate, probed, draw) for draw in range(refits)]
    refitted, selections = zip(*workers.map("Refitting on samples", tasks), strict=True)

    original = log_odds(pipeline, study.X.iloc[probed])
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
    counts = Counter(name for selection in selections for name in selection)
    return stability, {name: count / refits for name, count in counts.most_common()}


def _refit(study: Study, candidate: Candidate, probed: Ints, draw: int) -> tuple[Floats, list[str]]:
    rows = bootstrap_rows(study.groups, np.random.default_rng([study.seed, draw]))
    pipeline = study.fit(candidate, rows)
    return log_odds(pipeline, study.X.iloc[probed]), features_of(pipeline)
