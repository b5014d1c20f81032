"""The figures that say how good a model version is. They are aggregates, never a patient's."""

from datetime import datetime
from typing import Any, TypeAlias

from pydantic import Field, model_validator

from schemas.base import Document

# No bin of a curve or histogram describes fewer patients than this.
SMALLEST_CELL = 5
# How many reasons for refusal are listed.
COMMONEST_REASONS = 5

METRIC_LABELS = {
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}


class Estimate(Document):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:z.3f} ({self.low:z.3f} to {self.high:z.3f})"

    def excludes(self, figure: float) -> bool:
        """Whether the whole interval lies on one side of `figure`."""
        return self.low > figure or self.high < figure


Fact: TypeAlias = int | float | str | Estimate | tuple[str, ...]


class Conclusion(Document):
    """What some figures say: a kind and its facts, and the sentence that was worded from them."""

    kind: str = ""
    facts: dict[str, Fact] = {}
    text: str
    is_concern: bool

    def __str__(self) -> str:
        return f"{'!' if self.is_concern else '-'} {self.text}"


class Performance(Document):
    """How a model did on some patients. A figure that they leave undefined is absent."""

    rows: int
    events: int
    mean_risk: float
    # With follow-up, the cumulative incidence at the horizon.
    observed_rate: float
    metrics: dict[str, Estimate]

    @model_validator(mode="before")
    @classmethod
    def _with_observed_rate(cls, given: Any) -> Any:
        """Format 1 did not store it, and knew every patient's outcome."""
        if isinstance(given, dict) and "observed_rate" not in given:
            return given | {"observed_rate": given.get("events", 0) / (given.get("rows") or 1)}
        return given

    def summary(self) -> dict[str, Any]:
        """For `--json`: each metric as a plain number, and its interval under `intervals`."""
        return {
            "rows": self.rows,
            "events": self.events,
            "mean_risk": self.mean_risk,
            "observed_rate": self.observed_rate,
            "metrics": {name: figure.value for name, figure in self.metrics.items()},
            "intervals": {name: [figure.low, figure.high] for name, figure in self.metrics.items()},
        }


class Subgroup(Document):
    # "sex", "age", or the name of a field.
    by: str
    label: str
    # Absent when either outcome is too rare in the subgroup to be reported.
    performance: Performance | None


class Confusion(Document):
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class RiskGroup(Document):
    """Patients of similar predicted risk, and the share of them who had the outcome."""

    rows: int
    predicted: float
    observed: Estimate


class Curve(Document):
    x: tuple[float, ...]
    y: tuple[float, ...]


class Histogram(Document):
    edges: tuple[float, ...]
    shares: tuple[float, ...]


class Comparison(Document):
    """The model and a published score on the same patients. Differences are model minus score."""

    name: str
    title: str
    patients: str
    rows: int
    events: int
    model_auroc: Estimate
    score_auroc: Estimate
    auroc_difference: Estimate
    brier_difference: Estimate
    score_mean_risk: float
    score_roc: Curve
    # What to bear in mind about the score, and about using it on these patients.
    caveat: str
    warning: str | None

    @property
    def verdict(self) -> str:
        if self.auroc_difference.low > 0:
            return "better"
        return "worse" if self.auroc_difference.high < 0 else "no better"


class SampleSize(Document):
    """Riley's minimum for developing a regression model with this many candidate parameters."""

    parameters: int
    r_squared: float
    needed: int


class InputCount(Document):
    """Out-of-fold figures of the default pipeline when it keeps this many inputs."""

    inputs: int
    auroc: float
    log_loss: float


class Standing(Document):
    """A candidate in the search. One that failed has an `error` and no figures."""

    candidate: str
    log_loss: float | None = None
    auroc: float | None = None
    inputs: int | None = None
    winner: bool = False
    error: str | None = None


class Refused(Document):
    """Rows that a version would not score. `event_rate` is among those with a known outcome."""

    rows: int
    event_rate: float | None
    # The commonest reasons, and how many rows each was given for.
    reasons: dict[str, int]


class Recalibration(Document):
    """The line that was added to a version's log-odds, and the folds behind its figures."""

    slope: float
    intercept: float
    folds: int


class Site(Document):
    """The new patients on whom a registered version was validated."""

    version: int
    validated_at: datetime
    data_sha256: str
    refused: Refused
    # For each input, the share of the accepted rows that lacked it.
    imputed: dict[str, float]
    recalibration: Recalibration | None = None


class Evidence(Performance):
    # Absent when the figures come from the training table.
    site: Site | None = None
    confusion: Confusion
    subgroups: tuple[Subgroup, ...]
    # Sensitivity by 1 - specificity.
    roc: Curve | None
    calibration: tuple[RiskGroup, ...]
    # Net benefit by threshold.
    decision: Curve
    risk_with_outcome: Histogram | None
    risk_without_outcome: Histogram | None
    comparisons: tuple[Comparison, ...]
    sample_size: SampleSize | None

    # The share of refits that selected each field.
    selection_frequency: dict[str, float] = Field(default_factory=dict)
    by_input_count: tuple[InputCount, ...] = ()
    leaderboard: tuple[Standing, ...] = ()

    def summary(self) -> dict[str, Any]:
        site = self.site.model_dump(include={"refused", "imputed"}) if self.site else {}
        return (
            super().summary()
            | site
            | {
                "subgroups": [
                    {"by": group.by, "label": group.label} | group.performance.summary()
                    for group in self.subgroups
                    if group.performance
                ],
                "published_scores": [
                    comparison.model_dump(exclude={"score_roc"}) | {"verdict": comparison.verdict}
                    for comparison in self.comparisons
                ],
            }
        )
