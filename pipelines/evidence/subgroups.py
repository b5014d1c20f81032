"""The figures by sex and by age band."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from pipelines.columns import groups_of
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition
from schemas.evidence import Subgroup
from schemas.fields import ClinicalField
from scoring.statistics.metrics import has_enough_of_each, measure

AGE_CUTS = (50, 60, 70)


def measure_subgroups(
    definition: Definition, X: pd.DataFrame, y: Ints, p: Floats, predicted: Mask, seed: int
) -> Iterator[Subgroup]:
    groups = groups_of(X)
    for by, label, rows in _members(definition, X):
        if rows.any():
            performance = (
                measure(y[rows], p[rows], predicted[rows], groups[rows], seed)
                if has_enough_of_each(y[rows])
                else None
            )
            yield Subgroup(by=by, label=label, performance=performance)


def _members(
    definition: Definition, X: pd.DataFrame
) -> Iterator[tuple[Literal["sex", "age"], str, Mask]]:
    if (sex := definition.with_role("sex")) and sex in X:
        for position, label in enumerate(definition.fields[sex].labels):
            yield "sex", label, X[sex].to_numpy() == position
    if (age := definition.with_role("age")) and age in X:
        for label, rows in _age_bands(definition.fields[age], X[age].to_numpy()):
            yield "age", label, rows


def _age_bands(field: ClinicalField, ages: Floats) -> list[tuple[str, Mask]]:
    if field.labels:
        return [(label, ages == position) for position, label in enumerate(field.labels)]
    known = ages[~np.isnan(ages)]
    if not known.size:
        return []
    cuts = [cut for cut in map(float, AGE_CUTS) if known.min() < cut <= known.max()]
    if field.unit not in (None, "years") or not cuts:
        # Ages in days, in coded bands or of children: thirds, at round numbers.
        cuts = sorted({float(f"{cut:.2g}") for cut in np.quantile(known, [1 / 3, 2 / 3])})
    return [
        (f"under {field.quantity(cuts[0])}", ages < cuts[0]),
        *(
            (f"{low:.10g} to under {field.quantity(high)}", (low <= ages) & (ages < high))
            for low, high in pairwise(cuts)
        ),
        (f"{field.quantity(cuts[-1])} and over", ages >= cuts[-1]),
    ]
