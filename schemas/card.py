"""The model card: everything about a model version except its graph."""

from datetime import datetime
from typing import Annotated, Final, Literal, Self

from pydantic import Field, model_validator

from schemas.base import Document
from schemas.definition import Definition
from schemas.evidence import Evidence
from schemas.fields import Value

FORMAT_VERSION: Final = 1


class InputProfile(Document):
    """One selected field among the training patients, as aggregates only."""

    # Numbers beyond this range are scored as if at its edge.
    clip_range: tuple[float, float] | None = Field(alias="held_to")
    missing_share: float
    # A measured value's bin is `searchsorted(edges, value)`; each category has its own.
    edges: tuple[float, ...]
    shares: tuple[float, ...]


class Calibration(Document):
    """The map, already inside the graph, from the pipeline's log-odds to the served ones."""

    slope: float = 1.0
    intercept: float = 0.0


class Threshold(Document):
    value: Annotated[float, Field(gt=0, lt=1)]
    origin: Literal["definition", "option", "statistical"]
    note: str


class Reference(Document):
    """Synthetic patients against which a model that is not additive is explained."""

    rows: tuple[tuple[float, ...], ...]
    weights: tuple[float, ...]


class Stability(Document):
    """Where bootstrap refits put patients whom the model puts at `log_odds`.

    `below` and `above` are the distances, in log-odds, to the 2.5th and 97.5th percentiles.
    """

    refits: int
    log_odds: tuple[float, ...] = Field(min_length=1)
    below: tuple[float, ...]
    above: tuple[float, ...]


class Training(Document):
    trained_at: datetime
    rows: int
    events: int
    data_sha256: str
    seed: int
    preset: str
    # The winning candidate's parts, and how its figures were estimated.
    candidate: dict[str, str]
    protocol: str
    versions: dict[str, str]
    # The hashes of the files on which its calibration has since been updated.
    recalibrated_on: tuple[str, ...] = ()


class Card(Document):
    format_version: Literal[1] = FORMAT_VERSION
    definition: Definition
    # The selected fields, in the order of the graph's columns.
    inputs: dict[str, InputProfile] = Field(min_length=1)
    graph_sha256: str
    calibration: Calibration
    threshold: Threshold
    reference: Reference | None
    stability: Stability
    keeps_patient_rows: bool
    # A made-up record that the model answers.
    example: dict[str, Value]
    training: Training
    evidence: Evidence
    limits: tuple[str, ...]

    @model_validator(mode="after")
    def _inputs_are_defined(self) -> Self:
        if not self.inputs.keys() <= self.definition.fields.keys():
            raise ValueError("an input is not among the definition's fields")
        return self

    @property
    def features(self) -> list[str]:
        return list(self.inputs)
