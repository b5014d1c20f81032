"""How the default candidate does, out of fold, as it is allowed more inputs."""

from copy import copy
from functools import partial

import numpy as np
from scipy.special import expit

from pipelines.candidate import Candidate, log_odds
from pipelines.evaluation.nested import outer_folds
from pipelines.evaluation.study import Study
from pipelines.evaluation.workers import Workers
from pipelines.selectors.base import highest
from schemas.arrays import Floats
from schemas.evidence import InputCount
from scoring.statistics.metrics import auroc, log_losses

POINTS = 7
MOST_INPUTS = 60


def by_input_count(study: Study, workers: Workers) -> tuple[InputCount, ...]:
    most = min(int((study.X.max() > study.X.min()).sum()), MOST_INPUTS)
    spaced = np.geomspace(1, most, POINTS).round().astype(int).tolist()
    counts = sorted({*spaced, min(study.max_features or most, most)})
    folds = outer_folds(study)
    tasks = [partial(_held_out, study, fold, counts) for fold in folds]
    risks = expit(np.hstack(workers.map("Varying the inputs", tasks)))
    y = np.concatenate([study.y[study.sampled_rows_in([fold])] for fold in folds])
    return tuple(
        InputCount(inputs=count, auroc=auroc(y, risk), log_loss=float(log_losses(y, risk).mean()))
        for count, risk in zip(counts, risks, strict=True)
    )


def _held_out(study: Study, fold: int, counts: list[int]) -> Floats:
    rows = study.sampled_rows_outside([fold])
    unseen = study.X.iloc[study.sampled_rows_in([fold])]
    ranking = study.select(Candidate(), rows)
    predictions = []
    for count in counts:
        selector = copy(ranking)
        selector.support_ = highest(ranking.scores_, count) & ranking.usable_
        predictions.append(log_odds(study.fit(Candidate(), rows, selector), unseen))
    return np.array(predictions)
