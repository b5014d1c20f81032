"""What the cards of trained and of imported versions both hold."""

import math

import numpy as np

from pipelines.cohort import Cohort
from pipelines.preparation.base import rounded_quantile
from schemas.card import Threshold
from schemas.definition import Definition
from schemas.fields import Value


def without_location(definition: Definition) -> Definition:
    """Cards are shown to callers, who have no business with where the table is kept."""
    source = definition.source.model_copy(update={"path": None})
    return definition.model_copy(update={"source": source})


def given_threshold(definition: Definition, option: float | None, at: str) -> Threshold | None:
    """The threshold of the option, or else of the definition. `at` names the occasion."""
    if option is not None:
        return Threshold(value=option, origin="option", note=f"The threshold was chosen at {at}.")
    if definition.threshold:
        note = "The threshold is set in the dataset's definition."
        return Threshold(value=definition.threshold, origin="definition", note=note)
    return None


def typical_value(cohort: Cohort, name: str) -> Value:
    """The commonest category or a rounded median, which is no one patient's value."""
    definition, values = cohort.definition, cohort.X[name].dropna().to_numpy()
    field = definition.fields[name]
    if field.labels:
        return field.value_of(float(np.bincount(values.astype(np.intp), minlength=1).argmax()))
    low, high = definition.population.ranges.get(name) or field.range or (-math.inf, math.inf)
    median = rounded_quantile(values, 0.5) if len(values) else (low + high) / 2
    return float(np.clip(round(median) if field.whole else median, low, high))
