"""Where a field's value is found in a patient's health record."""

from schemas.base import Document


class ChartSource(Document):
    loinc: tuple[str, ...] = ()
