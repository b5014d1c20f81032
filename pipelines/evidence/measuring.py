"""Metrics on a cohort, with the weights and the patients that it gives."""

from pipelines.cohort import Cohort
from schemas.arrays import Floats, Mask
from schemas.figures import SMALLEST_CELL, Performance
from scoring.statistics.counts import has_enough_of_each
from scoring.statistics.metrics import Resampled, performance_of, resample_metrics
from scoring.statistics.outcome import TimeToEventOutcome


def can_measure(cohort: Cohort) -> bool:
    """Whether enough patients had each outcome and, with follow-up, reached the horizon."""
    outcome = cohort.outcome
    if isinstance(outcome, TimeToEventOutcome) and outcome.reached.sum() < SMALLEST_CELL:
        return False
    return has_enough_of_each(outcome.y[outcome.known])


def resample(
    cohort: Cohort, probability: Floats, seed: int, predicted: Mask | None = None
) -> dict[str, Resampled]:
    """Each metric in bootstrap samples. With one cohort and seed, they are the same samples."""
    y, weight = cohort.labels()
    return resample_metrics(y, probability, predicted, cohort.patient, seed, weight)


def performance(cohort: Cohort, probability: Floats, drawn: dict[str, Resampled]) -> Performance:
    """The cohort's figures, from what `resample` gave."""
    return performance_of(cohort.y, probability, drawn, cohort.labels().weight)


def measure_cohort(cohort: Cohort, probability: Floats, predicted: Mask, seed: int) -> Performance:
    """Every metric with its 95% interval."""
    return performance(cohort, probability, resample(cohort, probability, seed, predicted))
