"""Finds the column that tells patients apart, and asks where rows share patients without one."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipelines.drafting import names
from pipelines.drafting.identifiers import could_be_key
from pipelines.drafting.profile import Profile
from pipelines.tables.phrases import quoted
from schemas.arrays import Ints
from schemas.usage import option

# With more rows than this to each value, an identifier is a clinic's or a doctor's.
MAX_ROWS_PER_PATIENT = 20
# Rows are compared in the first so many, by the columns with the most different values.
COMPARED_ROWS, COMPARED_COLUMNS, FEWEST_VALUES = 1000, 12, 10
# Rows seem to share patients when this share of them has a twin, far more than chance would give,
FEWEST_TWINS, LEAST_EXCESS = 0.15, 4
# and twins are neighbours or agree on the outcome, and nearly always on some further column.
AGREES, NEARLY_ALWAYS = 0.5, 0.9


class Twins(NamedTuple):
    """Pairs of rows that have the same value."""

    first: Ints
    second: Ints

    @classmethod
    def by(cls, values: Ints) -> "Twins":
        """Each row with the next that has its value, unless that is -1 or too common for a key."""
        order = np.argsort(values, kind="stable")
        first, second = order[:-1], order[1:]
        _, which, sizes = np.unique(values, return_inverse=True, return_counts=True)
        is_usable = (values >= 0) & (sizes[which] <= MAX_ROWS_PER_PATIENT)
        kept = (values[first] == values[second]) & is_usable[first]
        return cls(first[kept], second[kept])

    def agreement(self, values: Ints) -> float:
        """Cohen's kappa: 0 if twins agree on `values` as any rows do, and 1 if they always do."""
        first, second = values[self.first], values[self.second]
        both, chance = (first >= 0) & (second >= 0), _chance_of_a_match(values)
        if both.sum() < FEWEST_VALUES or chance > NEARLY_ALWAYS:
            return 0.0
        return float((np.mean(first[both] == second[both]) - chance) / (1 - chance))


def choose_key(
    identifiers: Sequence[Profile], inputs: Sequence[Profile], target: Profile
) -> tuple[Profile | None, list[str]]:
    """The column that most likely stands for a patient, or the question if several could."""
    named = [each for each in identifiers if names.suggests_patient(each.name)]
    repeating = [each for each in identifiers if each.variety < each.measured]
    possible = [each for each in repeating if each.measured <= MAX_ROWS_PER_PATIENT * each.variety]
    candidates = (
        [each for each in named if each in repeating]
        or named
        or [each for each in possible if _holds_rows_together(each, [target, *inputs])]
        or [each for each in possible if _is_named(each)]
        or [each for each in inputs if could_be_key(each) and _fills_its_digits(each)]
    )
    if not candidates:
        unique = [each for each in identifiers if each not in repeating]
        return max(unique, key=lambda each: (_is_named(each), each.variety), default=None), []
    # Admissions lie within patients, so the widest groups are the safe ones.
    widest = max(candidates, key=lambda each: (each.measured / each.variety, each.measured))
    rivals = [each for each in candidates if not _lies_within(each, widest)]
    if not rivals:
        return widest, []
    question = f"Which of {quoted(each.name for each in (widest, *rivals))} identifies a patient?"
    return widest, [f"{question} {_how_to_name(widest.name)}"]


def on_shared_patients(inputs: Sequence[Profile], target: Profile, patients: Ints) -> list[str]:
    """The question, if rows that count as different `patients` seem to be the same."""
    rows = np.sort(np.unique(patients, return_index=True)[1])[: 10 * COMPARED_ROWS]
    values = pd.DataFrame({i: each.value_of_row[rows] for i, each in enumerate([*inputs, target])})
    # Identical rows stay in one fold anyway.
    values = values.drop_duplicates(subset=values.columns[:-1] if inputs else None)[:COMPARED_ROWS]
    *columns, outcome = values.to_numpy().T
    varied = sorted(range(len(columns)), key=lambda i: _chance_of_a_match(columns[i]))
    varied = [i for i in varied if _chance_of_a_match(columns[i]) < 1 / FEWEST_VALUES]
    keys = [i for i in varied if could_be_key(inputs[i])]
    for chosen in (*combinations(keys, 1), *combinations(varied[:COMPARED_COLUMNS], 2)):
        if _seem_shared(chosen, columns, outcome):
            alike = quoted(inputs[i].name for i in chosen)
            return [
                f"Do some rows belong to the same patient? Many agree on {alike} and more, "
                "and scattering them over the folds would flatter the model. "
                + _how_to_name("COLUMN")
            ]
    return []


def _seem_shared(chosen: Sequence[int], columns: Sequence[Ints], outcome: Ints) -> bool:
    first, last = columns[chosen[0]], columns[chosen[-1]]
    both = np.where((first < 0) | (last < 0), -1, first * (last.max() + 1) + last)
    twins = Twins.by(both)
    if len(twins.first) < FEWEST_TWINS * len(outcome):
        return False
    # Strangers are twins too, by weight and body mass index, but lie apart and fare differently.
    if twins.agreement(outcome) < AGREES and np.mean(twins.second - twins.first == 1) < AGREES:
        return False
    by_chance = _chance_of_a_match(first) * _chance_of_a_match(last)
    if _chance_of_a_match(both) < LEAST_EXCESS * by_chance:
        return False
    others = [column for i, column in enumerate(columns) if i not in chosen]
    return any(twins.agreement(column) >= NEARLY_ALWAYS for column in (outcome, *others))


def _chance_of_a_match(values: Ints) -> float:
    """How often two different rows that have a value have the same one."""
    counts = np.unique(values[values >= 0], return_counts=True)[1]
    total = int(counts.sum())
    return float(counts @ (counts - 1) / (total * (total - 1))) if total > 1 else 1.0


def _holds_rows_together(key: Profile, others: Sequence[Profile]) -> bool:
    twins = Twins.by(key.value_of_row)
    return any(twins.agreement(other.value_of_row) >= AGREES for other in others)


def _lies_within(inner: Profile, outer: Profile) -> bool:
    first, second = Twins.by(inner.value_of_row)
    return not first.size or bool(
        np.mean(outer.value_of_row[first] == outer.value_of_row[second]) > NEARLY_ALWAYS
    )


def _is_named(profile: Profile) -> bool:
    return names.states_identifier(profile.name) or names.suggests_identifier(profile.name)


def _fills_its_digits(profile: Profile) -> bool:
    """Numbers that were drawn at random run from 100000 to 999999, as no measurement does."""
    low, high = profile.different[0], profile.different[-1]
    return bool(low >= 1e5 and 5 * low < high < 10 * low)


def _how_to_name(example: str) -> str:
    return (
        f"Name the column of the patient's key, as in {option('group', example)}. "
        f"If every row is another patient, say {option('group', False)}."
    )
