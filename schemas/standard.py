"""Standard fields, through which one definition's values are read by another."""

from functools import cache

import numpy as np

from schemas.arrays import Floats
from schemas.fields import ClinicalField
from schemas.shared import standard_documents


@cache
def standard_fields() -> dict[str, ClinicalField]:
    documents = standard_documents()
    return {name: ClinicalField.model_validate({"standard": name}) for name in documents}


def standard_name(name: str, field: ClinicalField) -> str | None:
    """The standard field that a definition's field is: by its `standard`, its role or its name."""
    if field.standard:
        return field.standard
    alike = field.role or name
    standard = standard_fields().get(alike)
    return alike if standard and standard.type == field.type else None


def standard_names(name: str, field: ClinicalField) -> list[str]:
    """The standard fields that can give a field, the closest first.

    Framingham's coronary disease counts angina, so the flag that is charted as it is comes first.
    """
    if not (own := standard_name(name, field)):
        return []
    flags = {
        its.chart.extends: other
        for other, its in standard_fields().items()
        if its.type == "flag" and its.chart and its.chart.extends
    }
    closer = field.chart and flags.get(field.chart.extends or "")
    return [closer, own] if closer and closer != own else [own]


def translate(values: Floats, source: ClinicalField, target: ClinicalField) -> Floats | None:
    """Values as a model sees them under `source`, put as one sees them under `target`.

    A label that `target` lacks becomes NaN. The result is None when it would be a guess: the types
    differ, the unit is not stated or cannot be converted, or no label is shared.
    """
    if source.type != target.type:
        return None
    if source.labels and source.labels == target.labels:
        return values
    if source.labels:
        # By label only, since the code 1 can mean something else in each.
        places = np.array([target.position_of_label(label) for label in source.labels] + [np.nan])
        if np.isnan(places).all():
            return None
        return np.asarray(places[np.nan_to_num(values, nan=-1).astype(np.intp)])
    unit = source.unit or ("years" if source.role == "age" else None)
    if unit == target.unit or unit in target.other_units:
        return target.from_unit(values, unit)
    return source.in_unit(values, target.unit) if target.unit in source.other_units else None
