"""What a training refuses, and what it tells the user about the model that it made."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.evaluation.study import Study
from pipelines.selectors.unmeasured import MOST_REFUSED
from pipelines.tables.phrases import counted, listed
from schemas.arrays import Mask
from schemas.card import Card
from schemas.errors import UserError
from schemas.records import RecordSchema
from schemas.usage import option

# Nested five-fold cross-validation then still has a few of each outcome in every inner fold.
FEWEST_OF_EACH = 20
# A model that starts from another stays close to it when there is little to learn from.
FEWEST_WITH_A_START = 5
SUSPICIOUS_AUROC = 0.95


def require_events(cohort: Cohort) -> None:
    """Raises `UserError` unless enough patients have the outcome, and enough do not."""
    events, others = cohort.patients_by_outcome()
    definition = cohort.definition
    fewest = FEWEST_WITH_A_START if definition.start_from else FEWEST_OF_EACH
    if min(events, others) >= fewest:
        return
    outcome = definition.outcome
    within = f" within {outcome.horizon_years:g} years" if outcome.time else ""
    remedy = f"collect at least {fewest} of each"
    if min(events, others) >= FEWEST_WITH_A_START:
        remedy += f", or extend a published equation with {option('start_from')}"
    raise UserError(
        f"Too few events to train on: the table has {counted(events, 'different patient')} "
        f"with the outcome{within} and {others:,} without, so {remedy}."
    )


def refused_rows(cohort: Cohort, features: list[str]) -> Mask:
    """The training rows that a version with these inputs would not answer."""
    definition = cohort.definition
    schema = RecordSchema(definition, features)
    columns = {name: cohort.X[name].to_numpy() for name in cohort.X}
    checked = schema.check_columns(columns, len(cohort))
    lacking = (np.isnan(checked.columns[n]) for n in schema.needed if not schema.may_be_null(n))
    return np.any([np.zeros(len(cohort), dtype=bool), *lacking, *checked.problems.values()], axis=0)


def on_the_inputs(study: Study, winner: Candidate) -> Iterator[str]:
    """Where the model departs from what the definition or an option asked for."""
    definition = study.cohort.definition
    if len(definition.always) >= definition.max_features < len(study.fields):
        yield (
            f"The {len(definition.always)} fields that are always kept fill the limit of "
            f"{counted(definition.max_features, 'input')}, so no other could be selected."
        )
    if directed(study) and not winner.obeys_directions:
        yield f"{winner.name} cannot obey the fields' directions, so they were not applied."


def directed(study: Study) -> bool:
    """Whether any field to select from has a direction."""
    return any(study.cohort.definition.fields[name].direction != "none" for name in study.fields)


def on_the_result(cohort: Cohort, card: Card) -> Iterator[str]:
    """Signs of a leak, and of a version that would refuse many patients like its own."""
    assert card.evidence
    inputs = cohort.X[card.features]
    if card.evidence.metrics["auroc"].value > SUSPICIOUS_AUROC:
        from pipelines.drafting import suspect_columns  # seldom needed, and slow to import

        yield (
            f"An AUROC above {SUSPICIOUS_AUROC} often means that an input gives the outcome away. "
            "Check that these were known at the moment of prediction: "
            f"{', '.join(suspect_columns(replace(cohort, X=inputs)))}."
        )
    if (refused := refused_rows(cohort, card.features)).mean() > MOST_REFUSED:
        gaps = inputs[refused].isna().mean().sort_values(ascending=False, kind="stable")
        text = f"This version would refuse {refused.mean():.0%} of these rows."
        if sparse := list(gaps.index[gaps > 0.5]):
            text += (
                f" Most of them lack {listed(sparse)}: to answer more, name the other fields in "
                f"{option('features')}."
            )
        yield text
