"""How the default candidate does, out of fold, as it is allowed more inputs."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit

from pipelines.candidate import Candidate, log_odds
from pipelines.training.search.splitters import Split
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from schemas.arrays import Floats
from schemas.evidence import InputCount
from scoring.statistics.metrics import auroc, log_loss

POINTS = 7
MOST_INPUTS = 60


def by_input_count(
    study: Study, folds: Sequence[Split], workers: Workers
) -> tuple[InputCount, ...]:
    """Figures at a few counts, from the fields that are always kept up to all that vary."""
    definition, X = study.cohort.definition, study.cohort.X[list(study.fields)]
    varying = set(X.columns[X.max() > X.min()])
    fewest = max(len(varying & set(definition.always)), 1)
    most = max(min(len(varying), MOST_INPUTS), fewest)
    spaced = np.geomspace(fewest, most, POINTS).round().astype(int).tolist()
    counts = sorted({*spaced, min(max(definition.max_features, fewest), most)})
    tasks = [partial(_held_out, study, fold, counts) for fold in folds]
    risks = expit(np.hstack(workers.map("Varying the inputs", tasks)))
    tested = np.concatenate([study.sample(fold.test) for fold in folds])
    y, weight = study.cohort.take(tested).labels()
    return tuple(
        InputCount(inputs=count, auroc=auroc(y, risk, weight), log_loss=log_loss(y, risk, weight))
        for count, risk in zip(counts, risks, strict=True)
    )


def _held_out(study: Study, fold: Split, counts: list[int]) -> Floats:
    part, unseen = study.weigh(study.sample(fold.train)), study.X.take(study.sample(fold.test))
    ranking = study.select(Candidate(), part)
    pipelines = (study.fit(Candidate(), part, ranking.limited_to(count)) for count in counts)
    return np.array([log_odds(pipeline, unseen) for pipeline in pipelines])
