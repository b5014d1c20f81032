"""What a reproduction found. It holds aggregates only."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args

import numpy as np

from pipelines.recipes.recipe import Budget, Metric, Protocol
from schemas.base import Document

LEAK_FREE = "Leak-free"
# Claims are given to a tenth of a percent at best, so 53 of 61 reaches 0.869.
CLAIM_DECIMALS = 3


class Spread(Document):
    """One measure over the seeds in which it was defined."""

    mean: float
    sd: float
    lowest: float
    highest: float
    seeds: int
    # The seeds that gave the paper's figure or more.
    reached: int | None

    @classmethod
    def of(cls, values: Sequence[float], claim: float | None) -> Self:
        return cls(
            mean=np.mean(values),
            sd=np.std(values, ddof=1) if len(values) > 1 else 0.0,
            lowest=min(values),
            highest=max(values),
            seeds=len(values),
            reached=claim and int(np.sum(np.round(values, CLAIM_DECIMALS) >= claim)),
        )

    def __str__(self) -> str:
        reached = "" if self.reached is None else f" ({self.reached}/{self.seeds})"
        return f"{self.mean:.3f} ± {self.sd:.3f}{reached}"


class ExperimentResult(Document):
    """One experiment: what the paper claims, and what each order of steps gave."""

    label: str
    claimed: dict[Metric, float]
    # By protocol, then by measure.
    measured: dict[str, dict[str, Spread]]

    @classmethod
    def of(
        cls, label: str, claimed: dict[Any, float], runs: Mapping[str, list[dict[str, float]]]
    ) -> Self:
        """`runs` has, for each protocol, the figures of each seed."""
        measured = {
            protocol: {
                measure: Spread.of(values, claimed.get(measure))
                for measure in (*get_args(Metric), "mean_risk")
                if (values := [figures[measure] for figures in seeds if measure in figures])
            }
            for protocol, seeds in runs.items()
        }
        return cls(label=label, claimed=claimed, measured=measured)

    def spread(self, protocol: str, measure: str) -> Spread | None:
        return self.measured.get(protocol, {}).get(measure)


class DatasetResults(Document):
    """A paper's experiments on one table."""

    dataset: str
    sha256: str
    patients: int
    prevalence: float
    rows: list[ExperimentResult]

    @property
    def majority_accuracy(self) -> float:
        return max(self.prevalence, 1 - self.prevalence)


class Reproduction(Document):
    """All that was measured for one paper, and what had to be skipped."""

    paper: str
    title: str
    budget: Budget
    test_share: float
    protocols: tuple[Protocol, ...]
    tables: list[DatasetResults]
    # One sentence for each thing that could not be run, with the remedy.
    skipped: list[str]

    @property
    def columns(self) -> list[str]:
        return [*(protocol.label for protocol in self.protocols), LEAK_FREE]
