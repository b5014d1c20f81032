"""Equations to compare with, whose inputs the table has but the validated model does not take."""

from collections.abc import Mapping

import numpy as np

from pipelines.cohort import Cohort
from pipelines.equations import Applied, apply_version, load_equation
from pipelines.tables import TableSource, read_patients
from schemas.errors import UserError
from schemas.records import RecordSchema
from scoring.inference.graph import Graph


def score_rival(
    name: str, cohort: Cohort, source: TableSource, site_values: Mapping[str, str]
) -> Applied:
    """An equation's answers for the cohort, if need be from reading the table again."""
    stored, ours = load_equation(name), cohort.definition
    applied = apply_version(stored, ours, cohort.X, site_values)
    if not applied.obstacle:
        return applied
    rows_alike = ("outcome", "group", "blank_group", "join_rows", "date_order")
    definition = stored.card.definition.model_copy(update={k: getattr(ours, k) for k in rows_alike})
    try:
        table = read_patients(RecordSchema(definition, stored.card.features, site_values), source)
    except UserError as error:
        obstacle = f"its inputs could not be read. {str(error).rstrip('.')}"
        return Applied(applied.log_odds, obstacle)
    theirs = table.patients
    _, here, there = np.intersect1d(cohort.position, theirs.position, return_indices=True)
    log_odds = np.full(len(cohort), np.nan)
    if here.size:
        inputs = theirs.X[stored.card.features].to_numpy()[there]
        log_odds[here] = Graph(stored.graph).log_odds(inputs)
    return Applied(log_odds, left_out={"that it refuses": len(cohort) - len(here)})
