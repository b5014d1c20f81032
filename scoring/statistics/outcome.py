"""What happened to each patient, and the label and weight that fits and metrics take from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from schemas.arrays import Floats, Ints, Mask


class Labels(NamedTuple):
    """For each patient, 1 or 0, and how much that counts: not at all where it is not known."""

    y: Ints
    weight: Floats


class Outcome(ABC):
    """The outcomes of some patients, in the order of their rows."""

    @property
    @abstractmethod
    def y(self) -> Ints:
        """1 for each patient who was seen to have the outcome, and 0 for the others."""

    @abstractmethod
    def take(self, rows: Ints | Mask) -> Self:
        """The outcomes of these rows only."""

    @abstractmethod
    def labels(self, covariates: Floats | None = None, strata: Ints | None = None) -> Labels:
        """Labels and weights, learned from these patients alone.

        Being lost to follow-up may depend on `covariates`, which have a row for each patient and
        may hold NaN, and may differ between `strata`, such as sites.
        """

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True, eq=False)
class BinaryOutcome(Outcome):
    """Yes or no, known for everyone."""

    happened: Ints

    @property
    def y(self) -> Ints:
        return self.happened

    def take(self, rows: Ints | Mask) -> Self:
        return type(self)(self.happened[rows])

    def labels(self, covariates: Floats | None = None, strata: Ints | None = None) -> Labels:
        return Labels(self.happened, np.ones(len(self)))
