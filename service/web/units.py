"""The units in which a user enters and reads values."""

from collections.abc import Iterable, MutableMapping
from typing import Any

import numpy as np

from schemas.fields import ClinicalField, Value

# The choices live in a cookie, which must stay small.
MAX_REMEMBERED = 12


class Units:
    """Remembers the unit last chosen for each label, so that it carries over between models."""

    def __init__(self, session: MutableMapping[str, Any]) -> None:
        self._session = session
        self._chosen: dict[str, str] = session.get("units", {})

    def of(self, field: ClinicalField) -> str | None:
        chosen = self._chosen.get(field.label)
        return chosen if chosen in field.other_units else field.unit

    def remember(self, choices: Iterable[tuple[ClinicalField, str | None]]) -> None:
        for field, unit in choices:
            self._chosen.pop(field.label, None)
            if unit in field.other_units:
                self._chosen[field.label] = unit
        self._session["units"] = dict(list(self._chosen.items())[-MAX_REMEMBERED:])

    def describe(self, field: ClinicalField, value: Value) -> str:
        unit = self.of(field)
        if isinstance(value, float) and unit in field.other_units:
            return f"{number_text(value / field.other_units[unit], digits=4)} {unit}"
        return field.in_words(value)


def factor_of(field: ClinicalField, unit: str | None) -> float | None:
    """What to multiply by to get the field's own unit. None for a unit that it does not list."""
    return 1.0 if unit == field.unit else field.other_units.get(unit or "")


def number_text(number: float, digits: int = 12) -> str:
    """So many significant digits, and never an exponent.

    >>> number_text(5.2 * 38.67 / 38.67), number_text(250000.0), number_text(0.00001)
    ('5.2', '250000', '0.00001')
    """
    return np.format_float_positional(number, digits, fractional=False, trim="-")
