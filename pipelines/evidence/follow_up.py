"""Cumulative incidence by predicted risk, and what censoring left of the patients."""

import numpy as np

from pipelines.cohort import Cohort
from schemas.arrays import Floats
from schemas.evidence import FollowUp, Incidence
from schemas.figures import SMALLEST_CELL, Estimate
from scoring.statistics.counts import effective_size
from scoring.statistics.curves import Z_95, merge_small_bins
from scoring.statistics.outcome import TimeToEventOutcome

MOST_GROUPS = 4
SMALLEST_GROUP = 50
# Incidence is read at the ends of so many even steps, so that no patient's own time shows.
STEPS = 20


def describe_follow_up(cohort: Cohort, probability: Floats) -> FollowUp | None:
    """None for an outcome that has no follow-up time."""
    outcome = cohort.outcome
    if not isinstance(outcome, TimeToEventOutcome):
        return None
    years = np.linspace(0, outcome.horizon, STEPS + 1)
    count = min(MOST_GROUPS, max(len(outcome) // SMALLEST_GROUP, 1))
    cuts = merge_small_bins(np.quantile(probability, np.arange(1, count) / count), probability)
    groups = np.searchsorted(cuts, probability) == np.arange(len(cuts) + 1)[:, None]
    share = float(outcome.incidence([outcome.horizon])[0])
    reach = Z_95 * outcome.incidence_error(outcome.horizon)
    return FollowUp(
        horizon_years=outcome.horizon,
        competing=(outcome.known & ~outcome.reached).sum() - outcome.y.sum(),
        censored=(~outcome.known).sum(),
        reached=outcome.reached.sum(),
        censoring_depends_on=tuple(outcome.censoring(cohort.covariates()).depends_on),
        effective_rows=effective_size(cohort.labels().weight),
        aalen_johansen=Estimate(value=share, low=max(share - reach, 0), high=min(share + reach, 1)),
        years=tuple(years.tolist()),
        overall=_incidence(outcome, probability, years),
        by_risk=tuple(_incidence(outcome.take(rows), probability[rows], years) for rows in groups),
    )


def _incidence(outcome: TimeToEventOutcome, probability: Floats, years: Floats) -> Incidence:
    at_risk = outcome.at_risk(years)
    return Incidence(
        rows=len(outcome),
        predicted=probability.mean(),
        incidence=outcome.incidence(years[at_risk >= SMALLEST_CELL]).round(5).tolist(),
        at_risk=at_risk.tolist(),
    )
