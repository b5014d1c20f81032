"""What a prediction looks like. msgspec builds and writes these several times faster than dicts."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from schemas.fields import Value


class Contribution(Struct, gc=False):
    feature: str
    value: Value
    unit: str | None
    contribution: Annotated[float, Meta(description="Shapley value, in log-odds.")]


class Explanation(Struct, gc=False):
    """`logit(baseline)` plus the contributions is `logit(probability)`. The largest come first."""

    baseline: float
    contributions: list[Contribution]


class Prediction(Struct, gc=False):
    id: str
    model: str
    version: int
    outcome: str
    population: str
    probability: Annotated[float, Meta(description="Calibrated probability of the outcome.")]
    interval: Annotated[
        list[float],
        Meta(
            description="Where 95% of the model's bootstrap refits put a patient at this risk. "
            "It shows the model's stability, not the range of the patient's true risk."
        ),
    ]
    threshold: float
    prediction: Annotated[bool, Meta(description="Whether the risk reaches the threshold.")]
    imputed: Annotated[list[str], Meta(description="Needed fields that were sent as null.")]
    warnings: list[str]
    explanation: Explanation | UnsetType = UNSET
    subject: str | UnsetType = UNSET

    @property
    def contributions(self) -> list[Contribution]:
        return self.explanation.contributions if self.explanation else []
