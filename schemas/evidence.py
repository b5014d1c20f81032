"""The figures that say how good a model version is."""

from schemas.base import Document


class Estimate(Document):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Evidence(Document):
    metrics: dict[str, Estimate]
