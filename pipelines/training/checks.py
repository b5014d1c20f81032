"""What a training checks about its fields and its model, and tells the user."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipelines.candidate import Candidate
from pipelines.cohort import Cohort
from pipelines.selectors.unmeasured import MOST_REFUSED
from pipelines.training.search.study import Study
from schemas.arrays import Mask
from schemas.evidence import Evidence, Refused
from schemas.figures import COMMONEST_REASONS, SMALLEST_CELL
from schemas.records import RecordSchema
from schemas.text.phrases import counted, in_years, listed
from scoring.statistics.outcome import TimeToEventOutcome

SUSPICIOUS_AUROC = 0.95
# That none of a group reached the horizon is no chance if so many were expected to.
EXPECTED_TO_REACH = 10


def without_unfollowed_fields(cohort: Cohort) -> tuple[Cohort, list[str]]:
    """Bars each field that tells who could not be followed to the horizon, and says so.

    Among such patients, as those who entered late, only the ones with an early event have a known
    outcome, so a model would take the field for a sign of high risk.
    """
    outcome, definition = cohort.outcome, cohort.definition
    if not (isinstance(outcome, TimeToEventOutcome) and cohort.censoring):
        return cohort, []
    suspects = cohort.censoring.depends_on
    never, notes = list(definition.never), []
    for name in (name for name in suspects if name in cohort.X and name not in never):
        if not _marks_the_unfollowed(cohort, name, outcome.reached):
            continue
        found = f"At some values of {name}, no patient was followed for {in_years(outcome.horizon)}"
        if name in definition.always or definition.fields[name].role:
            notes.append(f"{found}, so their risk may be overstated. Try a shorter horizon.")
        else:
            never.append(name)
            notes.append(f"{found}, so it is not an input. A shorter horizon may allow it.")
    return replace(cohort, definition=definition.model_copy(update={"never": tuple(never)})), notes


def _marks_the_unfollowed(cohort: Cohort, name: str, reached: Mask) -> bool:
    """Whether the field has a category, or a tenth of its range, that no one can stand in for."""
    values, weight = cohort.X[name].to_numpy(), cohort.labels().weight
    measured = ~np.isnan(values)
    values = values[measured]
    if name not in cohort.definition.levels:
        values = np.searchsorted(np.quantile(values, np.linspace(0.1, 0.9, 9)), values)
    group = values.astype(np.intp)
    rows, kept, followed = (
        np.bincount(group, x[measured]) for x in (cohort.share, weight, reached)
    )
    is_telling = rows * reached.mean() >= EXPECTED_TO_REACH
    return bool((is_telling & (followed == 0) & (kept < rows / 2)).any())


def would_refuse(cohort: Cohort, features: list[str]) -> Refused:
    """The training rows that a version with these inputs would not answer, and why."""
    schema = RecordSchema(cohort.definition, features)
    checked = schema.check_columns({n: cohort.X[n].to_numpy() for n in cohort.X}, len(cohort))
    reasons = {str(problem): rows for problem, rows in checked.problems.items()} | {
        f"{name} was not measured.": np.isnan(checked.columns[name])
        for name in schema.needed
        if not schema.may_be_null(name)
    }
    refused = np.any([np.zeros(len(cohort), dtype=bool), *reasons.values()], axis=0)
    y, weight = (part[refused] for part in cohort.labels())
    counts = +Counter({reason: int(rows.sum()) for reason, rows in reasons.items()})
    return Refused(
        rows=refused.sum(),
        event_rate=np.average(y, weights=weight) if (weight > 0).sum() >= SMALLEST_CELL else None,
        reasons=dict(counts.most_common(COMMONEST_REASONS)),
    )


def on_the_inputs(study: Study, winner: Candidate) -> Iterator[str]:
    """Where the model departs from what the definition or an option asked for."""
    definition = study.cohort.definition
    always, limit = len(definition.always), definition.max_features
    if limit <= always and limit < len(study.fields):
        yield (
            f"The limit is {counted(limit, 'input')}, and `always` names {always}: all of those "
            "were kept, and no other could be selected."
        )
    if study.has_directions and not winner.obeys_directions:
        yield f"{winner.name} cannot obey the fields' directions, so they were not applied."


def on_the_result(cohort: Cohort, features: list[str], evidence: Evidence) -> Iterator[str]:
    """Signs of a leak, and of a version that would refuse many patients like its own."""
    inputs = cohort.X[features]
    if evidence.metrics["auroc"].value > SUSPICIOUS_AUROC:
        from pipelines.drafting.leaks import suspect_columns  # seldom needed, and slow to import

        yield (
            f"An AUROC above {SUSPICIOUS_AUROC} often means that an input gives the outcome away. "
            "Check that these were known at the moment of prediction: "
            f"{', '.join(suspect_columns(replace(cohort, X=inputs)))}."
        )
    if evidence.would_refuse and (share := evidence.would_refuse.rows / len(cohort)) > MOST_REFUSED:
        gaps = inputs.isna().mean().sort_values(ascending=False, kind="stable")
        text = f"This version would refuse {share:.0%} of these rows."
        if sparse := list(gaps.index[gaps > share / 2]):
            text += f" To answer more, leave {listed(sparse)} out of the features."
        yield text
