"""A new slope and intercept on a version's log-odds, from a site's own patients."""

import hashlib
import importlib.metadata
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pipelines.cohort import Cohort
from pipelines.evidence.verdict import with_verdict
from pipelines.graphs.exporters.calibration import append_calibration
from pipelines.training.search.choice import Choice, choose
from pipelines.training.search.splitters import FEWEST_OF_EACH, N_FOLDS, by_patient
from schemas.arrays import Floats
from schemas.card import Calibration, Card, Stability
from schemas.errors import UserError
from schemas.evidence import Evidence, Recalibration, Validated
from schemas.formula import Formula, Term
from schemas.training import Training
from scoring.inference.graph import Graph
from scoring.statistics.calibration import calibrated_risk
from scoring.statistics.drift import profile_input
from scoring.storage.files import StoredModel

SEED = 0


def recalibrated(
    stored: StoredModel,
    cohort: Cohort,
    validated: Validated,
    claims: Card,
    gather: Callable[..., Evidence],
) -> StoredModel:
    """The version with a line fitted to the cohort, and the `claims` that then hold.

    Each patient's figures come from a line, and a threshold, fitted on the other folds.
    `gather` gives the evidence for the cohort's probabilities and decisions.
    """
    card, parent = claims, stored.card.definition.name
    if min(cohort.patients_by_outcome()) < FEWEST_OF_EACH:
        raise UserError(
            f"Too few patients to recalibrate on: collect at least {FEWEST_OF_EACH} with the "
            "outcome and as many without."
        )
    log_odds = Graph(stored.graph).log_odds(cohort.X[card.features].to_numpy())
    probability, predicted = np.empty(len(cohort)), np.empty(len(cohort), dtype=bool)
    for train, test, _ in by_patient(cohort, SEED)[0]:
        choice = _fit(card, cohort.take(train), log_odds[train])
        probability[test] = calibrated_risk(choice.calibration, log_odds[test])
        predicted[test] = probability[test] >= choice.threshold
    shown = cohort.definition.model_copy(update={"bands": card.definition.bands})
    _, line, threshold = _fit(card, cohort, log_odds)
    evidence = gather(
        replace(cohort, definition=shown), probability, predicted, threshold=threshold
    )
    evidence = with_verdict(evidence, card.definition.name)

    graph = append_calibration(stored.graph, line.slope, line.intercept)
    recalibration = Recalibration(**dict(line), folds=N_FOLDS)
    validated = validated.model_copy(update={"model": parent, "recalibration": recalibration})
    changes = {
        "graph_sha256": hashlib.sha256(graph).hexdigest(),
        "calibration": Calibration(
            slope=line.slope * card.calibration.slope,
            intercept=line.slope * card.calibration.intercept + line.intercept,
        ),
        "threshold": card.threshold.model_copy(update={"value": threshold}),
        "stability": card.stability and _moved_stability(card.stability, line),
        "formula": card.formula and _moved_formula(card.formula, line),
        "evidence": evidence.model_copy(update={"validated": validated}),
        **_origin(card, cohort, validated),
    }
    return StoredModel.of(graph, card.model_copy(update=changes))


def _fit(card: Card, cohort: Cohort, log_odds: Floats) -> Choice:
    """A threshold that someone chose is a risk, and stays. A statistical one is found again."""
    chosen = None if card.threshold.origin == "statistical" else card.threshold.value
    return choose(
        *cohort.labels(), cohort.patient, [log_odds], chosen, edges=card.definition.thresholds
    )


def _origin(card: Card, cohort: Cohort, validated: Validated) -> dict[str, Any]:
    """A version that had no training data gets these patients as what monitoring compares with."""
    version = f" version {validated.version}" if validated.version else ""
    table = validated.table or "a DataFrame"
    origin = (
        f"Recalibrated from {validated.model}{version} on {table} "
        f"({len(cohort):,} rows), {validated.validated_at:%Y-%m-%d}."
    )
    if card.training:
        tables = (*card.training.recalibrated_on, cohort.sha256)
        changes = {"recalibrated_on": tables, "recalibrated": origin}
        return {"training": card.training.model_copy(update=changes)}
    fields = card.definition.fields
    return {
        "provenance": "imported" if card.provenance == "imported" else "trained",
        "inputs": {
            name: profile_input(cohort.X[name].to_numpy(), fields[name], profile.clip_range)
            for name, profile in card.inputs.items()
        },
        "training": Training(
            trained_at=validated.validated_at,
            rows=len(cohort),
            events=cohort.count(cohort.y),
            data_sha256=cohort.sha256,
            seed=SEED,
            preset="recalibration",
            candidate={"name": f"{validated.model}, recalibrated"},
            protocol=f"Only a slope and an intercept were fitted, with {N_FOLDS}-fold "
            "cross-validation for the figures.",
            versions={"corisk": importlib.metadata.version("corisk")},
            recalibrated_on=(cohort.sha256,),
            recalibrated=origin,
        ),
    }


def _moved_stability(stability: Stability, line: Calibration) -> Stability:
    return Stability(
        refits=stability.refits,
        log_odds=tuple(line.slope * x + line.intercept for x in stability.log_odds),
        below=tuple(line.slope * x for x in stability.below),
        above=tuple(line.slope * x for x in stability.above),
    )


def _moved_formula(formula: Formula, line: Calibration) -> Formula:
    def scaled(term: Term) -> Term:
        changes = {
            "log_odds": tuple(line.slope * x for x in term.log_odds),
            "standard_errors": tuple(line.slope * x for x in term.standard_errors),
            "unmeasured": line.slope * term.unmeasured,
            "zero": None if term.zero is None else line.slope * term.zero,
        }
        return term.model_copy(update=changes)

    start = formula.start
    return Formula(
        intercept=line.slope * formula.intercept + line.intercept,
        terms=tuple(map(scaled, formula.terms)),
        start=start and start.model_copy(update={"coefficient": line.slope * start.coefficient}),
    )
