"""What a version's card records of how good it is. These are aggregates, never a patient's."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from schemas.base import Document
from schemas.figures import (
    Curve,
    CutOff,
    Decisions,
    Estimate,
    Histogram,
    Performance,
    Reclassification,
    RiskGroup,
    SmoothCurve,
    compare_gain,
)
from schemas.verdict import SiteRisk, Verdict

# Opens `Subgroup.by` for the patients who were, or were not, measured for a field.
TESTING = "testing of "


class Subgroup(Document):
    """The patients of one sex, age band, category, site or period of entry."""

    # "sex", "age", "site", "date", the name of a field or column, or `TESTING` and then a field's.
    by: str
    label: str
    # Absent when too few had either outcome, or reached the horizon, to be reported.
    performance: Performance | None


class Confusion(Document):
    """Patients by outcome and side of the threshold. With follow-up they are weighted."""

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int


class Incidence(Document):
    """Aalen-Johansen cumulative incidence, at the `years` of the follow-up that it belongs to."""

    rows: int
    predicted: float
    # It stops where too few patients are still followed.
    incidence: tuple[float, ...]
    at_risk: tuple[int, ...]


class FollowUp(Document):
    """What had become of the patients by the horizon, and how those who were lost are counted."""

    horizon_years: float
    competing: int
    censored: int
    reached: int
    # The fields, site or date by which the weights differ, since censoring was seen to.
    censoring_depends_on: tuple[str, ...]
    # How many fully followed patients would be as informative as the weighted ones.
    effective_rows: float
    aalen_johansen: Estimate
    years: tuple[float, ...]
    overall: Incidence
    # Lowest predicted risk first.
    by_risk: tuple[Incidence, ...]


class Comparison(Document):
    """The model and a score or version on the same patients. Differences are model minus score."""

    name: str
    title: str
    patients: str
    rows: int
    events: int
    observed_rate: float | None = None
    model_auroc: Estimate
    score_auroc: Estimate
    auroc_difference: Estimate
    # Absent for a score that only ranks: one in points, or a risk at another horizon.
    brier_difference: Estimate | None
    reclassification: Reclassification | None = None
    score_mean_risk: float | None
    score_roc: Curve
    # What to bear in mind about the score, and about using it on these patients.
    caveat: str
    warning: str | None
    # How many rows the score could not be worked out for, by reason.
    left_out: dict[str, int] = {}

    @property
    def verdict(self) -> str:
        """How the model ranks patients beside the score: "better", "no better" or "worse"."""
        return compare_gain(self.auroc_difference)


class Approach(Document):
    """One way to use a starting model. The gains are the extended model's over this one."""

    performance: Performance
    auroc_gain: Estimate | None
    brier_gain: Estimate | None


class StartedFrom(Document):
    """A starting model as published, recalibrated and extended, and one trained from nothing."""

    model: str
    # Rows that the starting model cannot score.
    left_out: int
    approaches: dict[str, Approach]

    def summary(self) -> dict[str, Any]:
        """For `--json`: the figures of each approach, by name."""
        approaches = {
            name: each.performance.summary() | each.model_dump(exclude={"performance"})
            for name, each in self.approaches.items()
        }
        return {"model": self.model, "left_out": self.left_out, "approaches": approaches}


class Latest(Document):
    """The patients who entered last, under a model fitted on the earlier ones alone."""

    # The month in which the first of them entered.
    since: str
    earlier_rows: int
    performance: Performance
    calibration: tuple[RiskGroup, ...]

    def summary(self) -> dict[str, Any]:
        return {"since": self.since, "earlier_rows": self.earlier_rows} | self.performance.summary()


class SampleSize(Document):
    """Riley's minimum for developing a regression model with this many candidate parameters."""

    parameters: int
    r_squared: float
    needed: int
    # Different patients, less what censoring costs. Format 1 did not store it.
    available: int | None = None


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


class Validated(Document):
    """The table on which a registered version was validated or recalibrated."""

    # For a recalibration, the name of the version that it started from.
    model: str | None = None
    # Absent for a built-in equation that is not registered.
    version: int | None
    validated_at: datetime
    # The file's name, never its path. Absent for a DataFrame.
    table: str | None = None
    data_sha256: str
    refused: Refused
    # For each input, the share of the accepted rows that lacked it.
    imputed: dict[str, float]
    # Whether the version learned from these patients. One that did is refused, and has no figures.
    overlap: Literal["none found", "not trained here", "no record", "too coarse"] = "no record"
    # Only stored cards have it: follow-up time that is not read is now a question.
    unused_times: tuple[str, ...] = ()
    # What was assumed or found on reading the table, as sentences.
    notes: tuple[str, ...] = ()
    recalibration: Recalibration | None = None


class Evidence(Performance):
    """All that was measured on one set of predictions."""

    # Earlier releases gave none.
    verdict: Verdict | None = None
    # Absent when the figures come from the training table.
    validated: Validated | None = Field(default=None, alias="site")
    # Rows with one key, or alike in every field, count as one. Format 1 did not store it.
    patients: int | None = None
    # How many of the table's rows are in no figure, by reason.
    left_out: dict[str, int] = {}
    # How many of those are no lost patient: copies, joined rows, and what the user chose to omit.
    set_aside: int = 0
    confusion: Confusion
    cut_offs: tuple[CutOff, ...] = ()
    subgroups: tuple[Subgroup, ...]
    sites: tuple[Subgroup, ...] = ()
    site_risks: tuple[SiteRisk, ...] = ()
    follow_up: FollowUp | None = None
    # Sensitivity by 1 - specificity.
    roc: Curve | None
    calibration: tuple[RiskGroup, ...]
    # The observed rate by predicted risk.
    smooth_calibration: SmoothCurve | None = None
    # Net benefit by threshold.
    decision: Curve
    decisions: Decisions | None = None
    risk_with_outcome: Histogram | None
    risk_without_outcome: Histogram | None
    comparisons: tuple[Comparison, ...]
    # Why each score that is missing from `comparisons` is, by its title.
    not_compared: dict[str, str] = {}
    sample_size: SampleSize | None

    # Only training gives the rest.
    by_date: Latest | None = None
    started_from: StartedFrom | None = None
    # The training rows that the finished version would not score.
    would_refuse: Refused | None = None
    # The share of refits that selected each field.
    selection_frequency: dict[str, float] = Field(default_factory=dict)
    by_input_count: tuple[InputCount, ...] = ()
    leaderboard: tuple[Standing, ...] = ()

    def summary(self) -> dict[str, Any]:
        """For `--json`: every figure. Of the curves, only the smooth one and `decisions`."""
        plain = {"patients", "left_out", "cut_offs", "not_compared", "would_refuse", "site_risks"}
        plain |= {"smooth_calibration", "decisions"}
        validated, verdict = self.validated, self.verdict
        return {
            "verdict": verdict and verdict.code,
            "next": verdict and verdict.next,
            "events_needed": verdict and verdict.events_needed,
            **super().summary(),
            **self.model_dump(mode="json", include=plain),
            **(
                validated.model_dump(include={"refused", "imputed", "overlap"}) if validated else {}
            ),
            "follow_up": self.follow_up
            and self.follow_up.model_dump(mode="json", exclude={"years", "overall", "by_risk"}),
            "subgroups": [
                {"by": group.by, "label": group.label} | group.performance.summary()
                for group in self.subgroups
                if group.performance
            ],
            "by_site": {
                site.label: site.performance.summary() if site.performance else {"metrics": {}}
                for site in self.sites
            },
            "by_date": self.by_date and self.by_date.summary(),
            "started_from": self.started_from and self.started_from.summary(),
            "published_scores": [
                comparison.model_dump(exclude={"score_roc"}) | {"verdict": comparison.verdict}
                for comparison in self.comparisons
            ],
        }
