"""Fields that are worked out from other standard fields."""

from collections.abc import Mapping
from math import inf, isnan, nan

import numpy as np

from schemas.arrays import Floats
from schemas.derived import DERIVATIONS
from schemas.fields import ClinicalField, Value, normalise
from schemas.standard import standard_fields, translate
from scoring.charts.readers.observations import as_field
from scoring.charts.readers.values import ChartValue, Found


def derive(field: ClinicalField, standard: str, sources: Mapping[str, Found]) -> ChartValue | None:
    """By the derivation of the field `standard`. None if its `sources` do not give a value."""
    derivation, fields = DERIVATIONS[standard], standard_fields()
    inputs = [encoded(fields[name], each) for name, each in sources.items()]
    result = np.array([derivation.compute(*inputs)], dtype=float)
    if isnan(result[0]) or (value := _as_value(result, fields[standard], field)) is None:
        return None
    known = [(fields[name], each) for name, each in sources.items() if isinstance(each, ChartValue)]
    parts = "; ".join(
        f"{source.label.lower()} {source.in_words(each.value)}, {each.origin}"
        for source, each in known
        if not source.role
    )
    return ChartValue(
        value,
        f"derived as {derivation.method}, from {parts}",
        tuple(address for _, each in known for address in each.addresses),
        tuple(note for _, each in known for note in each.notes),
        tuple(sources),
    )


def _as_value(result: Floats, standard: ClinicalField, field: ClinicalField) -> Value:
    if field.chart and field.chart.kind == "measurement":
        return as_field(result.tolist(), field, field.chart)
    converted = translate(result, standard, field)
    return None if converted is None else field.value_of(converted.item())


def encoded(field: ClinicalField, found: Found) -> float:
    """A value as a model sees it: NaN if there is none, or if it is not possible."""
    if isinstance(found, Exception) or (value := found.value) is None:
        return nan
    if field.labels:
        return field.positions[normalise(value)]
    low, high = field.range or (-inf, inf)
    return float(value) if low <= float(value) <= high else nan
