"""The patients that a model is trained or validated on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition
from scoring.statistics.censoring import Covariate
from scoring.statistics.outcome import Labels, Outcome

# Patients with the outcome, and patients without. Every inner fold then has a few of each.
FEWEST_TO_TRAIN_ON = 20
# A model that starts from another stays close to it when there is little to learn from.
FEWEST_WITH_A_START = 5


@dataclass(frozen=True, eq=False)
class Cohort:
    """Rows of patients. Each array has one entry for each row."""

    definition: Definition
    # Every field of the definition, in the form that `pipelines.columns` describes.
    X: pd.DataFrame
    outcome: Outcome
    # Rows with the same number always stay in one fold and one bootstrap draw.
    patient: Ints
    # Where each row stands among the table's rows of data, counting from 0.
    position: Ints
    # Identifies the table that the rows were read from.
    sha256: str
    # The patient's key in the table, normalised, and "" where it is blank.
    key: NDArray[np.object_] | None = None
    # The name of each row's site.
    site: NDArray[np.object_] | None = None
    # The day on which each patient entered.
    date: NDArray[np.datetime64] | None = None
    # Each column that the definition's `scores` names, as the table gives it.
    scores: dict[str, Floats] = field(default_factory=dict)
    # How many of the table's rows are not here, by reason.
    left_out: dict[str, int] = field(default_factory=dict)
    # What else was found on reading, as counts only.
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def y(self) -> Ints:
        return self.outcome.y

    def labels(self) -> Labels:
        """Each row's label and weight, learned from these rows alone."""
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        return self.outcome.labels(() if self.outcome.known.all() else self.covariates())

    def covariates(self) -> list[Covariate]:
        """What being lost to follow-up may depend on: each field, the site and the date."""
        levels = self.definition.levels
        found = [
            Covariate(name, self.X[name].to_numpy(), "category" if name in levels else "number")
            for name in self.X
        ]
        if self.site is not None:
            sites = pd.factorize(self.site)[0].astype(np.float64)
            found.append(Covariate(self.definition.site or "site", sites, "category"))
        if self.date is not None:
            days = (self.date - np.datetime64(0, "D")) / np.timedelta64(1, "D")
            found.append(Covariate(self.definition.date or "date", days, "date"))
        return found

    def patients_by_outcome(self) -> tuple[int, int]:
        """How many different patients are known to have the outcome, and how many not to."""
        known, y = self.outcome.known, self.y
        events, others = (len(np.unique(self.patient[known & (y == side)])) for side in (1, 0))
        return events, others

    def take(self, rows: Ints | Mask) -> Self:
        """The cohort of these rows only. A row may be taken more than once."""
        return replace(
            self,
            X=self.X.iloc[rows],
            outcome=self.outcome.take(rows),
            patient=self.patient[rows],
            position=self.position[rows],
            key=None if self.key is None else self.key[rows],
            site=None if self.site is None else self.site[rows],
            date=None if self.date is None else self.date[rows],
            scores={column: values[rows] for column, values in self.scores.items()},
        )
