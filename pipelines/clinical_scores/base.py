"""What a published score is, and how it reads patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from schemas.arrays import Floats
from schemas.definition import Definition

TYPICAL, ATYPICAL, NON_ANGINAL, NO_PAIN = range(4)
_PAIN_LABELS = ("typical angina", "atypical angina", "non-anginal", "asymptomatic")
_PAIN_FLAGS = ("typical_chest_pain", "atypical_chest_pain", "nonanginal_chest_pain")


class Patients:
    """A table's fields under the built-in datasets' names. What is absent or unknown is NaN."""

    def __init__(self, definition: Definition, X: pd.DataFrame) -> None:
        self._definition, self._X = definition, X

    def __getitem__(self, name: str | None) -> Floats:
        if name not in self._X:
            return np.full(len(self._X), np.nan)
        return np.asarray(self._X[name], dtype=np.float64)

    @property
    def age(self) -> Floats:
        return self[self._definition.with_role("age")]

    @property
    def male(self) -> Floats:
        return self._position_among(self._definition.with_role("sex"), ("female", "male"))

    @property
    def chest_pain(self) -> Floats:
        """TYPICAL, ATYPICAL, NON_ANGINAL or NO_PAIN, from one category or from three flags."""
        if "chest_pain" in self._X:
            return self._position_among("chest_pain", _PAIN_LABELS)
        flags = np.array([self[name] for name in _PAIN_FLAGS])
        return np.select([*(flags == 1), (flags == 0).all(axis=0)], range(4), np.nan)

    def _position_among(self, name: str | None, labels: Sequence[str]) -> Floats:
        known = self._definition.fields[name].positions if name else {}
        matches = [self[name] == known.get(label, np.nan) for label in labels]
        return np.select(matches, range(len(labels)), np.nan)


@dataclass(frozen=True)
class ClinicalScore:
    title: str
    # Each patient's probability, NaN where an input is unknown.
    risk: Callable[[Patients], Floats]
    caveat: str
    # Whether it was made for patients with chest pain.
    needs_symptoms: bool = True


def look_up(percentages: Sequence[Sequence[float]], patients: Patients, symptom: Floats) -> Floats:
    """Read a table with a row for each decade from 30, and men then women for each symptom.

    Ages outside the table take its nearest row.
    """
    row = np.clip(patients.age // 10 - 3, 0, len(percentages) - 1)
    column = 2 * symptom + 1 - patients.male
    known = ~np.isnan(row + column)
    risk = np.full(len(row), np.nan)
    risk[known] = np.array(percentages)[row[known].astype(int), column[known].astype(int)] / 100
    return risk


def pain_terms(patients: Patients, typical: float, atypical: float) -> Floats:
    pain = patients.chest_pain
    terms = np.select([pain == TYPICAL, pain == ATYPICAL], [typical, atypical], 0.0)
    return np.where(np.isnan(pain), np.nan, terms)
