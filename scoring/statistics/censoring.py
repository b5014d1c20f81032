"""Weights that let the patients who were followed stand in for those who were lost.

Time is cut into steps. In each, the patients who were censored hand their weight to those who
remain, most of it to those who resemble them. If censoring depends on nothing, the result is
one over the Kaplan-Meier probability of being uncensored. Unlike the inverse of a fitted
probability, the weights still add up to the number of patients when some, such as the latest to
enter, had no chance of reaching the horizon.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from schemas.arrays import Floats, Ints, Mask

MOST_STEPS = 20
CENSORED_IN_A_STEP = 25
# The chance of finding that censoring depends on something when it depends on nothing.
SIGNIFICANCE = 0.05
MOST_COLUMNS = 30
MOST_CATEGORIES = 40
# No patient stands for more than so many times as many people as the average one who remains.
MOST_RELATIVE_WEIGHT = 10.0
# Limits on a log hazard ratio of censoring. A closing date is perfectly predicted by the date of
# entry, so without a tight limit the few who entered just in time would take all the weight.
_LARGEST_EFFECT = {"number": 3.0, "category": 5.0, "date": 1.0}


class Covariate(NamedTuple):
    """Something known at entry that censoring may depend on. Unknown `values` are NaN."""

    name: str
    values: Floats
    kind: Literal["number", "category", "date"] = "number"


class _Column(NamedTuple):
    covariate: Covariate
    values: Floats


@dataclass(frozen=True, eq=False)
class Censoring:
    """Who was censored before the horizon, and when.

    `years` are infinite for patients who reached the horizon. At equal times, events come first.
    """

    years: Floats
    censored: Mask
    # How much of a patient each row is.
    share: Floats
    covariates: Sequence[Covariate] = ()
    # Each step's log hazard ratios, which are slow to fit, by its first row.
    _fitted: dict[int, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def depends_on(self) -> list[str]:
        """The names of the covariates that the weights allow for, the strongest first."""
        return list(dict.fromkeys(column.covariate.name for column in self._columns))

    def weights(self) -> Floats:
        """0 for each censored patient. For the others, how many patients they stand for."""
        weight = self.share.copy()
        for rows, after in self._handovers():
            weight[rows] = after
        return weight

    def influence(self, y: Ints, weight: Floats) -> Floats:
        """Each row's part in the error of the weighted count of `y`, given `weights`.

        Weight that changes hands in a step takes on the rate of those who outlast the step. That
        term is what learning the weights from the same patients adds to a weighted mean's own.
        """
        error = weight * (y - np.average(y, weights=weight))
        influence, before = error.copy(), self.share.copy()
        for step, (rows, after) in enumerate(self._handovers()):
            if (later := self._step > step).any():
                influence[rows] -= (after - before[rows]) * error[later].sum() / weight[later].sum()
            before[rows] = after
        return influence

    def _handovers(self) -> Iterator[tuple[Ints, Floats]]:
        """For each step, the rows that began it and their weights at its end."""
        if not self.censored.any():
            return
        order = np.lexsort((self.censored, self.years))
        design = np.array([column.values[order] for column in self._columns]).T
        limits = [_LARGEST_EFFECT[column.covariate.kind] for column in self._columns]
        censored, share = self.censored[order], self.share[order]
        bounds = np.searchsorted(self._step[order], np.arange(len(self._ends) + 1))

        weight = share.copy()
        for first, last in pairwise(bounds):
            leaving, remaining, count = slice(first, last), slice(last, None), last - first
            lost, total = weight[leaving] * censored[leaving], weight[leaving].sum()
            hazard = np.ones(len(weight) - first)
            if limits and last < len(weight):
                if first not in self._fitted:
                    target = lost @ design[leaving] / lost.sum()
                    patients = float(share[leaving] @ censored[leaving])
                    self._fitted[first] = _effects(
                        design[remaining], weight[remaining], target, patients, limits
                    )
                hazard = np.exp(design[first:] @ self._fitted[first])
            claim = weight[first:] * hazard
            at_risk, claims = (np.cumsum(x[::-1])[::-1][:count] for x in (weight[first:], claim))
            # An event takes its part of what was lost earlier in the step, by weight and not by
            # heads: the last patients of a site that closes each stand for many.
            growth = np.append(1.0, np.cumprod(1 + lost[:-1] / at_risk[1:]))
            grown = weight[leaving] + (growth - 1) * at_risk * claim[:count] / claims
            most = MOST_RELATIVE_WEIGHT * growth * weight[first:].sum() / share[first:].sum()
            weight[leaving] = ~censored[leaving] * np.minimum(grown, most * share[leaving])
            if last < len(weight):
                freed = total - weight[leaving].sum()
                grown = weight[remaining] + max(freed, 0.0) * claim[count:] / claim[count:].sum()
                weight[remaining] = _capped(grown, share[remaining])
            yield order[first:], weight[first:].copy()

    @cached_property
    def _ends(self) -> Floats:
        """The last time of each step. Steps hold about equal numbers of censored patients."""
        times = self.years[self.censored]
        steps = min(max(len(times) // CENSORED_IN_A_STEP, 1), MOST_STEPS)
        return np.unique(np.quantile(times, np.arange(1, steps + 1) / steps, method="lower"))

    @cached_property
    def _step(self) -> Ints:
        """The step in which each patient left, or one more than the last if they never did."""
        return np.searchsorted(self._ends, self.years)

    @cached_property
    def _columns(self) -> list[_Column]:
        """Those that censoring clearly depends on. Others would only add noise to the weights."""
        if self.share @ self.censored < CENSORED_IN_A_STEP:
            return []
        strongest: list[tuple[float, _Column]] = []
        tested = 0
        for covariate in self.covariates:
            for values in _columns_of(covariate):
                tested += 1
                strongest.append((self._chi_squared(values), _Column(covariate, values)))
                strongest.sort(key=lambda found: -found[0])
                del strongest[MOST_COLUMNS:]
        critical = 2 * math.log(max(tested, 1) / SIGNIFICANCE)
        return [column for statistic, column in strongest if statistic > critical]

    def _chi_squared(self, values: Floats) -> float:
        """A log-rank test with two degrees of freedom: an effect, and its trend over time."""
        steps = len(self._ends)

        def in_each_step(amounts: Floats | Mask) -> Floats:
            return np.bincount(self._step, self.share * amounts, steps + 1).astype(np.float64)

        def at_risk(amounts: Floats | Mask) -> Floats:
            return np.cumsum(in_each_step(amounts)[::-1])[:0:-1]

        count, lost = at_risk(np.ones(len(values))), in_each_step(self.censored)[:-1]
        mean = at_risk(values) / count
        excess = in_each_step(values * self.censored)[:-1] - lost * mean
        variance = lost * (1 - lost / count) * (at_risk(values**2) / count - mean**2)
        contrasts = np.vander(np.linspace(-1, 1, steps), 2).T
        score = contrasts @ excess
        # The added unit keeps one or two patients of a rare kind from looking significant.
        return float(score @ np.linalg.solve(contrasts * variance @ contrasts.T + np.eye(2), score))


def _columns_of(covariate: Covariate) -> Iterator[Floats]:
    """An indicator for each category, or a standardised number and its square; then its gaps."""
    values, unknown = covariate.values, np.isnan(covariate.values)
    known = values[~unknown]
    if covariate.kind == "category":
        categories, counts = np.unique(known, return_counts=True)
        commonest = categories[np.argsort(-counts, kind="stable")]
        for category in commonest[: 1 if len(categories) == 2 else MOST_CATEGORIES]:
            yield (values == category).astype(np.float64)
    elif known.size and known.std() > 0:
        standard = np.nan_to_num((values - known.mean()) / known.std()).clip(-3, 3)
        yield standard
        if covariate.kind == "number":
            yield standard**2 / 2
    if unknown.any():
        yield unknown.astype(np.float64)


def _effects(
    design: Floats, weight: Floats, target: Floats, censored: float, limits: Sequence[float]
) -> Floats:
    """Log hazard ratios that tilt the remaining patients' mean to `target`, that of the censored.

    This is Cox's partial likelihood for one step, with a standard normal prior on each effect.
    """
    from scipy.optimize import minimize  # slow to import, and monitoring never needs it

    def loss(effects: Floats) -> tuple[float, Floats]:
        hazard, pull = weight * np.exp(design @ effects), effects / censored
        value = math.log(hazard.sum()) + float(effects @ (pull / 2 - target))
        return value, hazard @ design / hazard.sum() + pull - target

    bounds = [(-limit, limit) for limit in limits]
    found = minimize(loss, np.zeros(len(limits)), jac=True, bounds=bounds, options={"gtol": 1e-3})
    return np.asarray(found.x)


def _capped(weight: Floats, share: Floats) -> Floats:
    """What is taken from the heaviest patients goes to the others, so the total stays."""
    most = MOST_RELATIVE_WEIGHT * share * weight.sum() / share.sum()
    light = weight < most
    spare = weight.sum() - most[~light].sum()
    return np.asarray(np.where(light, weight * spare / weight[light].sum(), most))
