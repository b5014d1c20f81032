"""Finds the inputs that have stopped arriving: null or absent far more often than before."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from schemas.arrays import Floats, Ints
from service.monitoring.inputs import FEWEST_VALUES, NOTABLE_SHARE, Baseline
from service.monitoring.result import Absence, InputDrift

# The chance that a steady population has any input reported. The gauges look again and again.
FALSE_ALARMS = 0.002


class Gaps(NamedTuple):
    """How many of a group of patients lack each input."""

    group: Literal["training", "first", "earlier", "window", "latest"]
    patients: int
    absent: Ints

    @classmethod
    def of(cls, group: Literal["earlier", "window", "latest"], inputs: Floats) -> Self:
        return cls(group, len(inputs), np.isnan(inputs).sum(axis=0))

    @classmethod
    def of_baseline(cls, baseline: Baseline, features: list[str]) -> Self:
        shares = np.array([baseline.profiles[name].missing_share for name in features])
        return cls(
            baseline.kind, baseline.patients, (shares * baseline.patients).round().astype(int)
        )


def with_absences(
    drifts: tuple[InputDrift, ...], pairs: list[tuple[Gaps, Gaps]]
) -> Iterator[InputDrift]:
    """Marks each input with its steepest clear rise. A pair is a group and those before it."""
    pairs = [pair for pair in pairs if min(each.patients for each in pair) >= FEWEST_VALUES]
    level = FALSE_ALARMS / max(len(pairs) * len(drifts), 1)
    for column, drift in enumerate(drifts):
        rises = [rise for now, before in pairs if (rise := _rise(now, before, column, level))]
        if steepest := max(rises, key=lambda rise: rise.share - rise.share_before, default=None):
            verdict = drift.verdict if drift.has_shifted else "missing"
            yield drift.model_copy(update={"absence": steepest, "verdict": verdict})
        else:
            yield drift


def _rise(now: Gaps, before: Gaps, column: int, level: float) -> Absence | None:
    absent, absent_before = int(now.absent[column]), int(before.absent[column])
    share, share_before = absent / now.patients, absent_before / before.patients
    if share <= share_before + NOTABLE_SHARE:
        return None
    if chance_of_rise(absent, now.patients, absent_before, before.patients) >= level:
        return None
    return Absence(share=share, among=now.group, share_before=share_before, before=before.group)


def chance_of_rise(absent: int, patients: int, absent_before: int, patients_before: int) -> float:
    """Fisher's exact test, one-sided. `scipy.stats` has it too, but is slow to import."""

    def log_ways(n: int, k: Ints | int) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    total = absent + absent_before
    as_many = np.arange(absent, min(patients, total) + 1)
    ways = log_ways(patients, as_many) + log_ways(patients_before, total - as_many)
    return float(np.exp(ways - log_ways(patients + patients_before, total)).sum())
