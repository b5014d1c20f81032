"""What happened to each patient, and the label and weight that fits and metrics take from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from schemas.arrays import Floats, Ints, Mask
from scoring.statistics.censoring import Censoring, Covariate
from scoring.statistics.counts import weights_for

CENSORED, EVENT, COMPETING = 0, 1, 2
DAYS_IN_A_YEAR = 365.25
# Follow-up that was cut at 3,650 days has reached ten years.
_REACHED_SHARE = 0.999


class Labels(NamedTuple):
    """For each patient, 1 or 0, and how much that counts: not at all where it is not known."""

    y: Ints
    weight: Floats


@dataclass(frozen=True, eq=False)
class BinaryOutcome:
    """Yes or no, known for everyone."""

    y: Ints

    def __len__(self) -> int:
        return len(self.y)

    @property
    def known(self) -> Mask:
        return np.ones(len(self), dtype=bool)

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(self.y[rows])

    def labels(self) -> Labels:
        return Labels(self.y, np.ones(len(self)))


@dataclass(frozen=True, eq=False)
class TimeToEventOutcome:
    """An event within `horizon` years. A competing event before it counts as "no".

    `years` run from entry until each patient's `status`: `CENSORED`, `EVENT` or `COMPETING`.

    >>> outcome = TimeToEventOutcome(np.array([1.0, 2.0, 3.0, 12.0]), np.array([0, 1, 2, 1]), 10)
    >>> outcome.y.tolist(), outcome.labels().weight.round(2).tolist()
    ([0, 1, 0, 0], [0.0, 1.33, 1.33, 1.33])
    >>> outcome.incidence([1, 10]).round(2).tolist(), outcome.at_risk([0, 10]).tolist()
    ([0.0, 0.33], [4, 1])
    """

    years: Floats
    status: Ints
    horizon: float

    def __len__(self) -> int:
        return len(self.years)

    @property
    def y(self) -> Ints:
        """1 for each patient who was seen to have the outcome, and 0 for the others."""
        return np.asarray((self.status == EVENT) & (self.years <= self.horizon), dtype=np.intp)

    @property
    def known(self) -> Mask:
        """Whether each patient's label is known, and so has a weight above 0."""
        return np.asarray((self.status != CENSORED) | self.reached)

    @property
    def reached(self) -> Mask:
        """Whether each patient was followed to the horizon without an event of either kind."""
        is_nearly_there = (self.status == CENSORED) & (self.years >= _REACHED_SHARE * self.horizon)
        return np.asarray(is_nearly_there | (self.years > self.horizon))

    def take(self, rows: Ints | Mask) -> Self:
        return replace(self, years=self.years[rows], status=self.status[rows])

    def labels(self) -> Labels:
        """Learned from these outcomes alone."""
        return Labels(self.y, self.censoring().weights())

    def censoring(
        self, covariates: Sequence[Covariate] = (), share: Floats | None = None
    ) -> Censoring:
        """The model of who was lost before the horizon, from which the weights come."""
        years = np.where(self.reached, np.inf, self.years)
        return Censoring(years, ~self.known, weights_for(years, share), covariates)

    def at_risk(self, times: Sequence[float] | Floats, share: Floats | None = None) -> Ints:
        """How many patients were still followed, and free of both events, at each of `times`."""
        years = np.where(self.reached, np.maximum(self.years, self.horizon), self.years)
        order = np.argsort(years)
        gone = np.append(0.0, weights_for(years, share)[order].cumsum())
        return np.asarray(np.rint(gone[-1] - gone[np.searchsorted(years[order], times)]), np.intp)

    def incidence(self, times: Sequence[float] | Floats, share: Floats | None = None) -> Floats:
        """The Aalen-Johansen estimate of the share who have had the event by each of `times`.

        It takes censoring to be independent of risk, and stays level after the last follow-up.
        """
        steps = self._steps(share)
        return np.append(0.0, steps.incidence)[np.searchsorted(steps.times, times, side="right")]

    def incidence_error(self, time: float, share: Floats | None = None) -> float:
        """The standard error of `incidence` at one time, by the delta method."""
        steps = self._steps(share)
        _, at_risk, events, ended, free, incidence = (part[steps.times <= time] for part in steps)
        later = incidence.max(initial=0.0) - incidence
        variance = (
            later**2 * ended / (at_risk * np.maximum(at_risk - ended, 1))
            + free**2 * events * (at_risk - events) / at_risk**3
            - 2 * later * free * events / at_risk**2
        )
        return float(np.sqrt(max(variance.sum(), 0.0)))

    def _steps(self, share: Floats | None) -> "_Steps":
        times, place = np.unique(self.years, return_inverse=True)
        counted = weights_for(place, share)
        leaving, events, ended = (
            np.bincount(place, counted * happened).astype(np.float64)
            for happened in (True, self.status == EVENT, self.status != CENSORED)
        )
        at_risk = np.cumsum(leaving[::-1])[::-1]
        free = np.append(1.0, np.cumprod(1 - ended / at_risk))[:-1]
        return _Steps(times, at_risk, events, ended, free, np.cumsum(free * events / at_risk))


# The outcomes of some patients, in the order of their rows.
Outcome: TypeAlias = BinaryOutcome | TimeToEventOutcome


class _Steps(NamedTuple):
    """The life table, with an entry for each distinct time."""

    times: Floats
    at_risk: Floats
    events: Floats
    # Events of either kind.
    ended: Floats
    # The probability of being free of both just before.
    free: Floats
    incidence: Floats
