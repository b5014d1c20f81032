"""What a prediction looks like. These are typed dictionaries, so that a reply is cheap to build."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from schemas.fields import Value


class Contribution(TypedDict):
    feature: str
    value: Value
    unit: str | None
    contribution: Annotated[float, Field(description="Shapley value, in log-odds.")]


class Explanation(TypedDict):
    """`logit(baseline)` plus the contributions is `logit(probability)`. The largest come first."""

    baseline: float
    contributions: list[Contribution]


class Assessment(TypedDict):
    outcome: str
    population: str
    probability: Annotated[float, Field(description="Calibrated probability of the outcome.")]
    interval: Annotated[
        list[float],
        Field(
            description="Where 95% of the model's bootstrap refits put a patient at this risk. "
            "It shows the model's stability, not the range of the patient's true risk."
        ),
    ]
    threshold: float
    prediction: Annotated[bool, Field(description="Whether the risk reaches the threshold.")]
    explanation: NotRequired[Explanation]
    imputed: Annotated[list[str], Field(description="Needed fields that were sent as null.")]
    warnings: list[str]


class Prediction(Assessment):
    id: str
    model: str
    version: int
    subject: NotRequired[str]
