"""Training that extends an equation or a registered version, in place of starting from nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pipelines.candidate import Candidate
from pipelines.cohort import FEWEST_WITH_A_START, Cohort
from pipelines.evidence.approaches import compare_approaches
from pipelines.graphs.equations import extend, load_equation
from pipelines.tables.overlap.records import find_overlap
from pipelines.training.search.nested import HeldOut, search
from pipelines.training.search.splitters import Split
from pipelines.training.search.study import Study
from pipelines.training.search.workers import Workers
from schemas.arrays import Floats, Mask
from schemas.equation import equation_names
from schemas.errors import NotFoundError, UserError
from schemas.evidence import StartedFrom
from schemas.text.phrases import counted, listed
from scoring.statistics.calibration import calibrated_risk
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings


class Start(NamedTuple):
    """The version that is extended, and its log-odds for each row of the cohort."""

    stored: StoredModel
    log_odds: Floats
    # What was assumed or left out in applying it.
    notes: list[str]


def start_from(name: str, cohort: Cohort, settings: Settings) -> tuple[Cohort, Start]:
    """The part of the cohort on which `name` can be extended, and that version.

    `name` is an equation, a model, or MODEL:VERSION. The extended model answers only where the
    start does, so the other rows are left out. So are the start's own training patients: its
    log-odds have seen their outcomes, and would flatter every figure.
    """
    name, stored = _find(name, settings)
    definition = cohort.definition.model_copy(update={"start_from": name})
    extension = extend(stored, definition, cohort.X, settings.site_values)
    scored = ~np.isnan(extension.log_odds)
    seen, notes = _own_patients(name, stored, cohort, settings)
    left_out = {
        f"outside what {name} can score ({why})": rows for why, rows in extension.left_out.items()
    }
    if (seen & scored).any():
        left_out[f"among the patients that {name} learned from"] = int((seen & scored).sum())

    unsure = cohort.in_doubt_for(extension.definition) & scored & ~seen
    if unsure.any():
        left_out[f"whose eligibility for {name} is in doubt"] = int(unsure.sum())

    kept = scored & ~seen & ~unsure
    reasons = listed(f"{rows:,} {why}" for why, rows in left_out.items())
    cohort = replace(
        cohort, definition=extension.definition, X=extension.X, left_out=cohort.left_out | left_out
    ).take(kept)
    if left_out:
        if min(cohort.patients_by_outcome()) < FEWEST_WITH_A_START:
            raise UserError(
                f"Too few patients remain to extend {name} on ({reasons}): start from another "
                "model, or use a table of other patients."
            )
        notes.append(f"Left out {counted(int((~kept).sum()), 'row')}: {reasons}.")
    return cohort, Start(stored, extension.log_odds[kept], [*extension.notes, *notes])


def compare_with_start(
    start: Start,
    study: Study,
    candidate: Candidate,
    folds: Sequence[Split],
    extended: HeldOut,
    workers: Workers,
) -> StartedFrom | None:
    """The start as it is, recalibrated, and extended, and `candidate` with no start at all.

    Each is judged on the rows of `extended`, and whatever is fitted uses the same folds.
    """
    assert study.anchor is not None
    recalibrated = np.full(len(study.y), np.nan)
    for train, test, _ in folds:
        rows, weight = study.weigh(train)
        line = study.calibrate(study.y[rows], study.anchor[rows], weight)
        recalibrated[test] = calibrated_risk(line, study.anchor[test])
    no_start = replace(study, anchor=None, anchor_fields=())
    alone = search(no_start, [candidate], folds, workers, label="Fitting with no start")
    probabilities = {
        "published": expit(study.anchor[extended.rows]),
        "recalibrated": recalibrated[extended.rows],
        "extended": extended.probability,
        "from_nothing": alone.estimate(folds, workers).probability,
    }
    tested = study.cohort.take(extended.rows)
    horizon = start.stored.card.definition.outcome.horizon_years
    if horizon != tested.definition.outcome.horizon_years:
        del probabilities["published"]  # its risks are not for these outcomes
    return compare_approaches(tested, tested.definition.start_from or "", probabilities, study.seed)


def _find(name: str, settings: Settings) -> tuple[str, StoredModel]:
    """The version, and a name that will always mean it."""
    if name in equation_names():
        return name, load_equation(name)
    model, _, number = name.partition(":")
    registry = Registry(settings)
    if model not in registry.entries() or (number and not number.isdecimal()):
        raise NotFoundError(
            f"There is no {name!r} to start from: give a registered model, as NAME or "
            f"NAME:VERSION, or one of {', '.join(equation_names())}."
        )
    version = int(number) if number else registry.in_service(model)
    return f"{model}:{version}", registry.fetch(model, version).require_model()


def _own_patients(
    name: str, stored: StoredModel, cohort: Cohort, settings: Settings
) -> tuple[Mask, list[str]]:
    """The rows of patients that the start has, or may have, learned from."""
    training = stored.card.training
    if training and cohort.sha256 in (training.data_sha256, *training.recalibrated_on):
        return np.ones(len(cohort), dtype=bool), []
    overlap = find_overlap(settings, stored.card, cohort.definition, cohort.X, cohort.key)
    seen = np.isin(cohort.patient, cohort.patient[overlap.rows | overlap.in_doubt])
    if overlap.result not in ("no record", "too coarse"):
        return seen, []
    return seen, [
        f"Whether {name} was trained on any of these patients could not be checked. If it was, "
        "every figure but those of the model with no start is too good."
    ]
