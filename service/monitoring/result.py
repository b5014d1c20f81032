"""What monitoring finds, as the command, the page and the gauges show it: aggregates only."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import PlainSerializer

from schemas.base import Document
from schemas.figures import Conclusion, Estimate, Performance, RiskGroup

Verdict = Literal["too few", "steady", "missing", "moved", "drifted"]
# In JSON, its metrics are plain numbers, as in `train` and `validate`.
LivePerformance = Annotated[Performance, PlainSerializer(Performance.summary)]


class Absence(Document):
    """The share of patients without an input, which is clearly above the share before them."""

    share: float
    among: Literal["window", "latest"]
    share_before: float
    before: Literal["training", "first", "earlier"]


class InputDrift(Document):
    """One input among live patients, beside the baseline patients."""

    name: str
    label: str
    # The population stability index; absent when too few values were measured.
    index: float | None
    verdict: Verdict
    # Which way an input that is not steady has gone, such as "higher" or "more often male".
    direction: str | None = None
    # Whether the three above are those of the latest patients, who have moved further than all.
    is_of_latest: bool = False
    imputed: float
    imputed_in_training: float | None
    # The share scored as if at the edge of the training range.
    beyond_range: float
    # Set if it has stopped arriving. The verdict is then "missing", unless its values shifted too.
    absence: Absence | None = None

    @property
    def has_shifted(self) -> bool:
        return self.verdict in ("moved", "drifted")


class EarlyPoint(Document):
    """The share of patients with the event so many years after their prediction."""

    years: float
    expected: float
    observed: Estimate


class EarlyCheck(Document):
    """Dated outcomes before the horizon, against the events that the model expects by then."""

    years: float
    # How the risk at the horizon is taken to build up over time.
    course: Literal["training", "constant"]
    patients: int
    followed: int
    # Among all patients, with everyone who has no posted event taken to be free of it until now.
    at_least: EarlyPoint
    # Among the followed patients, up to `years`. Empty until enough are known to be event-free.
    curve: tuple[EarlyPoint, ...]
    auroc: Estimate | None


class Outcomes(Document):
    """One version's risks, against the outcomes that were posted."""

    horizon_years: float | None
    # Patients with a prediction older than the horizon whose record this version can read, and
    # those of them with a known outcome.
    due: int
    known: int
    share_known: float | None
    # Patients with an outcome whose prediction is not yet that old.
    awaiting: int
    # The versions that answered the known patients.
    versions: tuple[int, ...]
    # Those of them whom another version answered, and whose records were replayed through this one.
    replayed: int
    # Patients left out: their outcome is another one, or this version cannot read their record.
    left_out: int
    # These are absent until there are enough patients both with and without the outcome.
    performance: LivePerformance | None
    observed_to_expected: Estimate | None
    # The share of the due patients with the outcome, if nobody has it beyond those posted.
    observed_at_least: float | None
    calibration: tuple[RiskGroup, ...]
    early: EarlyCheck | None


class VersionRecord(Document):
    """One version, judged on its own answers alone."""

    version: int
    # Whether its card could be read.
    is_verified: bool
    first: datetime
    last: datetime
    predictions: int
    mean_risk: float | None
    known: int
    # Patients with an outcome whose prediction is not yet as old as the horizon.
    awaiting: int
    performance: LivePerformance | None


class HeadToHead(Document):
    """Both versions on the same patients. Differences are challenger minus champion."""

    champion: LivePerformance
    challenger: LivePerformance
    differences: dict[str, Estimate]


class Replay(Document):
    """The stored records, put through the monitored version and the challenger."""

    version: int
    patients: int
    # Records that the challenger would refuse, and the commonest reasons.
    refused: int
    reasons: dict[str, int]
    # Among records that both answer; absent when there are too few.
    champion_mean_risk: float | None = None
    challenger_mean_risk: float | None = None
    changed_decisions: float | None = None
    outcomes: HeadToHead | None = None


class TrendPoint(Document):
    """The predictions of one day, week or the like, as whichever version answered them."""

    start: datetime
    end: datetime
    predictions: int
    mean_risk: float | None
    # The largest population stability index among the inputs, and the inputs that have shifted.
    drift: float | None
    shifts: tuple[InputDrift, ...]
    known: int
    observed_to_expected: Estimate | None


class ChampionChange(Document):
    time: datetime
    version: int


class FeedbackCounts(Document):
    """What clinicians did with the CDS Hooks cards."""

    cards: int
    accepted: int
    overridden: int
    reasons: dict[str, int]


class Monitoring(Document):
    model: str
    # The version that is judged, and the one that answers now.
    version: int
    in_service: int
    # The window, to which the keys from here to `feedback` belong.
    since: datetime
    until: datetime | None
    predictions: int
    # Those of them that other versions answered.
    by_other_versions: int
    patients: int
    # The patients whose inputs were examined: all of them, or a random sample of many.
    examined: int
    # Records that other versions answered and this one would refuse. They are not examined.
    refused: int
    # Patients last scored by a version with other units or codes. Nor are these.
    unreadable: int
    # This version's mean risk for the examined, and the share at or above its threshold.
    mean_risk: float | None
    flagged: float | None
    # The share of the examined with any input imputed.
    imputed: float | None
    # Drift is from the training patients or, where there were none, from the first ones scored.
    baseline: Literal["training", "first"] | None
    baseline_patients: int
    inputs: tuple[InputDrift, ...]
    feedback: FeedbackCounts
    # Outcomes come late, so these cover all history unless the period was given a start.
    outcomes: Outcomes
    versions: tuple[VersionRecord, ...]
    step: str | None
    trend: tuple[TrendPoint, ...]
    champion_changes: tuple[ChampionChange, ...]
    challenger: Replay | None
    # Why the challenger could not be replayed, if it could not.
    challenger_changes: tuple[str, ...]
    refusal: str | None
    findings: tuple[Conclusion, ...] = ()
