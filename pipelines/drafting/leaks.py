"""Columns that may hold the outcome itself, or something recorded after it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pipelines.cohort import Cohort
from pipelines.drafting.names import suggests_afterwards
from pipelines.drafting.strength import REPRODUCES, Strength, reproducing_rules, strength_of
from pipelines.tables.later import later_columns
from pipelines.tables.whole import WholeTable
from schemas.text.phrases import listed
from scoring.statistics.outcome import COMPETING, EVENT, TimeToEventOutcome

VERY_STRONG_AUROC = 0.85
# How closely a flag must follow a follow-up time to be taken for that time's event.
TRACKS_AUROC = 0.8
MIN_FLAGGED = 20
MAX_FOLLOW_UP_TIMES = 20
MAX_SUSPECTS = 10


class Leaks(NamedTuple):
    """Reasons, by field."""

    certain: dict[str, str]
    doubtful: dict[str, list[str]]
    strengths: dict[str, Strength]


def find_leaks(cohort: Cohort) -> Leaks:
    """The fields that reproduce the outcome, and those that deserve a second look."""
    levels, outcome = cohort.definition.levels, cohort.outcome
    # A column that was filled in afterwards knows of events beyond the horizon too.
    status = outcome.status if isinstance(outcome, TimeToEventOutcome) else cohort.y
    y = status == EVENT
    columns = {str(name): column.to_numpy() for name, column in cohort.X.items()}
    strengths = {name: strength_of(x, y, ordered=name not in levels) for name, x in columns.items()}
    share = f"in at least {REPRODUCES:.0%} of each class"
    certain = {
        name: f"It reproduces the outcome {share}."
        for name, strength in strengths.items()
        if strength.agreement >= REPRODUCES - 1e-9
    }
    if (status == COMPETING).any():
        for name, x in columns.items():
            if strength_of(x, status > 0, ordered=name not in levels).agreement >= REPRODUCES:
                certain.setdefault(name, f"It tells who had an event of either kind {share}.")
    flags = {
        name: x for name, x in columns.items() if levels.get(name) == 2 and name not in certain
    }
    for rule in reproducing_rules(flags, y):
        certain |= dict.fromkeys(rule, f"{listed(rule)} together reproduce the outcome {share}.")

    doubtful = defaultdict(list)
    for name, strength in strengths.items():
        if strength.auroc >= VERY_STRONG_AUROC:
            doubtful[name].append(f"Alone it gives an AUROC of {strength.auroc:.2f}.")
        if suggests_afterwards(name):
            doubtful[name].append("Its name suggests follow-up.")
    times = [name for name in columns if name not in levels and suggests_afterwards(name)]
    for name, values in flags.items():
        flagged = values == 1
        if times and MIN_FLAGGED <= np.sum(flagged) <= len(flagged) - MIN_FLAGGED:
            auroc, time = max(
                (strength_of(columns[time], flagged, ordered=True).auroc, time)
                for time in times[:MAX_FOLLOW_UP_TIMES]
            )
            if auroc >= TRACKS_AUROC:
                doubtful[name].append(f"It goes with {time}, so it may be a later event.")
    return Leaks(certain, dict(doubtful), strengths)


def not_known_at_entry(cohort: Cohort, table: WholeTable) -> dict[str, str]:
    """Reasons, by column of the table that the cohort was read from."""
    if not isinstance(cohort.outcome, TimeToEventOutcome):
        return {}
    header, cells = table.header, table.cells
    years = np.full(len(cells), np.nan)
    years[cohort.position] = cohort.outcome.years
    names, reasons = [" ".join(name.split()) for name in header], {}
    for place, time in later_columns(header, cells, years, cohort.definition).items():
        how = "is" if place == time else f"goes with {names[time]}, which is"
        reasons[names[place]] = (
            f"It {how} tied to the follow-up time, so it was not known at entry."
        )
    return reasons


def suspect_columns(cohort: Cohort) -> list[str]:
    """The fields to look at first when a model is too good to be true, likeliest first."""
    certain, doubtful, strengths = find_leaks(cohort)
    ranked = sorted(strengths, key=lambda name: (name not in certain, -strengths[name].auroc))
    suspects = [name for name in ranked if name in certain or name in doubtful]
    return suspects[:MAX_SUSPECTS] or ranked[:3]
