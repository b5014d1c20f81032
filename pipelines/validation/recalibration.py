"""A new slope and intercept on a version's log-odds, from a site's own patients."""

import hashlib

import numpy as np

from pipelines.cohort import Cohort
from pipelines.columns import groups_of
from pipelines.evaluation.choice import Choice, calibrate, risk, sensitive_threshold
from pipelines.evaluation.study import N_FOLDS
from pipelines.evidence import gather_evidence
from pipelines.export import append_calibration
from schemas.arrays import Floats, Ints
from schemas.card import Calibration, Card, Stability
from schemas.errors import UserError
from schemas.evidence import Recalibration, Validated
from scoring.inference.graph import Graph
from scoring.statistics.resampling import assign_folds
from scoring.storage.stored import StoredModel

FEWEST_OF_EACH = 10


def recalibrated(stored: StoredModel, site: Validated, cohort: Cohort) -> StoredModel:
    """Each patient's figures come from a line, and a threshold, fitted on the other folds."""
    card, X, y, groups = stored.card, cohort.X, cohort.y, groups_of(cohort.X)
    if min(len(np.unique(groups[y == side])) for side in (0, 1)) < FEWEST_OF_EACH:
        raise UserError(
            f"Too few patients to recalibrate on: collect at least {FEWEST_OF_EACH} with the "
            "outcome and as many without."
        )
    log_odds = Graph(stored.graph).log_odds(X[card.features].to_numpy())
    folds = assign_folds(y, groups, N_FOLDS, seed=0)
    probability, predicted = np.empty(len(y)), np.empty(len(y), dtype=bool)
    for unseen in folds == np.arange(N_FOLDS)[:, None]:
        choice = _fit(card, y[~unseen], log_odds[~unseen])
        probability[unseen] = risk(choice.calibration, log_odds[unseen])
        predicted[unseen] = probability[unseen] >= choice.threshold

    _, line, threshold = _fit(card, y, log_odds)
    site = site.model_copy(update={"recalibration": Recalibration(**dict(line), folds=N_FOLDS)})
    evidence = gather_evidence(cohort, probability, predicted, seed=0)
    graph = append_calibration(stored.graph, line.slope, line.intercept)
    changes = {
        "graph_sha256": hashlib.sha256(graph).hexdigest(),
        "calibration": Calibration(
            slope=line.slope * card.calibration.slope,
            intercept=line.slope * card.calibration.intercept + line.intercept,
        ),
        "threshold": card.threshold.model_copy(update={"value": threshold}),
        "stability": _moved(card.stability, line),
        "training": card.training.model_copy(
            update={"recalibrated_on": (*card.training.recalibrated_on, site.data_sha256)}
        ),
        "evidence": evidence.model_copy(update={"validated": site}),
    }
    return StoredModel.of(graph, card.model_copy(update=changes))


def _fit(card: Card, y: Ints, log_odds: Floats) -> Choice:
    """A threshold that someone chose is a risk, and stays. A statistical one is found again."""
    line = calibrate(y, log_odds)
    if card.threshold.origin != "statistical":
        return Choice(0, line, card.threshold.value)
    return Choice(0, line, sensitive_threshold(y, risk(line, log_odds)))


def _moved(stability: Stability, line: Calibration) -> Stability:
    return Stability(
        refits=stability.refits,
        log_odds=tuple(line.slope * x + line.intercept for x in stability.log_odds),
        below=tuple(line.slope * x for x in stability.below),
        above=tuple(line.slope * x for x in stability.above),
    )
