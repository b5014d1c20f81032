"""What monitoring finds, as the command and the web page show it. It holds aggregates only."""

from datetime import datetime
from typing import Any, Literal

from schemas.base import Document
from schemas.evidence import Conclusion, Estimate, Performance, RiskGroup

Verdict = Literal["steady", "moved", "drifted", "too few"]


class InputDrift(Document):
    """One of the champion's inputs among live patients, beside its training patients."""

    name: str
    label: str
    # The population stability index; absent when too few values were measured.
    index: float | None
    verdict: Verdict
    imputed: float
    imputed_in_training: float
    # The share scored as if at the edge of the training range.
    beyond_range: float


class Outcomes(Document):
    """The answers that were given, against the outcomes that were posted for them."""

    horizon_years: float | None
    # Patients with a prediction older than the horizon, and those of them with an outcome.
    due: int
    known: int
    share_known: float | None
    # The versions that gave those answers.
    versions: tuple[int, ...]
    # Absent until there are enough patients both with and without the outcome.
    performance: Performance | None
    calibration: tuple[RiskGroup, ...]


class HeadToHead(Document):
    """Both versions on the same patients. Differences are challenger minus champion."""

    champion: Performance
    challenger: Performance
    differences: dict[str, Estimate]


class Replay(Document):
    """The stored records, put through the champion and the challenger."""

    version: int
    patients: int
    # Records that the challenger would refuse, and the commonest reasons.
    refused: int
    reasons: dict[str, int]
    # Among records that both answer; absent when there are none.
    champion_mean_risk: float | None = None
    challenger_mean_risk: float | None = None
    changed_decisions: float | None = None
    outcomes: HeadToHead | None = None


class Monitoring(Document):
    model: str
    # The champion, whose training patients drift is measured from.
    version: int
    since: datetime | None
    predictions: int
    patients: int
    # The patients whose inputs were examined: all of them, or a random sample of a long trail.
    examined: int
    # Records that other versions answered and the champion would refuse. They are not examined.
    refused: int
    # Patients last scored by a version with other units, codes or outcome. Nor are these.
    unreadable: int
    # The champion's mean risk for the examined, and the share at or above its threshold.
    mean_risk: float | None
    flagged: float | None
    # The share of the examined with any input imputed.
    imputed: float | None
    inputs: tuple[InputDrift, ...]
    outcomes: Outcomes
    challenger: Replay | None
    # Why the challenger could not be replayed, if it could not.
    challenger_changes: tuple[str, ...]
    findings: tuple[Conclusion, ...] = ()

    def summary(self) -> dict[str, Any]:
        """For `--json`: live metrics are plain numbers, as in `train` and `validate`."""
        document = self.model_dump(mode="json")
        if performance := self.outcomes.performance:
            document["outcomes"]["performance"] = performance.summary()
        if self.challenger and (both := self.challenger.outcomes):
            document["challenger"]["outcomes"] |= {
                "champion": both.champion.summary(),
                "challenger": both.challenger.summary(),
            }
        return document
