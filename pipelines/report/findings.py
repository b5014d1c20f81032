"""What the figures say, in the sentences that open the report and close `corisk validate`."""

from collections.abc import Iterator
from typing import NamedTuple

from schemas.evidence import Evidence

# Of each outcome, below which an external validation is commonly held to be too small.
ENOUGH_TO_VALIDATE = 100


class Finding(NamedTuple):
    text: str
    is_concern: bool


def findings(evidence: Evidence) -> list[Finding]:
    parts = (_ranking, _calibration, _published_scores, _refusals, _size)
    return [finding for part in parts for finding in part(evidence)]


def _ranking(evidence: Evidence) -> Iterator[Finding]:
    auroc = evidence.metrics.get("auroc")
    if auroc is None:
        yield Finding("Every patient had the same outcome, so ranking cannot be judged.", True)
    elif auroc.low <= 0.5:
        yield Finding(f"The model ranks patients no better than chance: AUROC {auroc}.", True)


def _calibration(evidence: Evidence) -> Iterator[Finding]:
    risks = (
        f"{evidence.mean_risk:.1%} predicted against {evidence.events / evidence.rows:.1%} observed"
    )
    if intercept := evidence.metrics.get("calibration_intercept"):
        if intercept.low > 0 or intercept.high < 0:
            error = "understated" if intercept.low > 0 else "overstated"
            yield Finding(f"Risk is {error} on average: {risks}.", True)
        else:
            yield Finding(f"Average risk agrees with the outcomes: {risks}.", False)
    slope = evidence.metrics.get("calibration_slope")
    if slope and (slope.low > 1 or slope.high < 1):
        error = "too close to the average" if slope.low > 1 else "too extreme"
        yield Finding(f"Predictions are {error}: calibration slope {slope}.", True)


def _published_scores(evidence: Evidence) -> Iterator[Finding]:
    titles: dict[tuple[str, str], list[str]] = {}
    for comparison in evidence.comparisons:
        titles.setdefault((comparison.verdict, comparison.patients), []).append(comparison.title)
    are_subsets = len({patients for _, patients in titles}) > 1
    for (verdict, patients), named in titles.items():
        listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
        among = f", among {patients}" if are_subsets else ""
        yield Finding(
            f"The model ranks patients {verdict} than {listed}{among}.", verdict != "better"
        )


def _refusals(evidence: Evidence) -> Iterator[Finding]:
    if evidence.site and (refused := evidence.site.refused).rows:
        rate = "" if refused.event_rate is None else f", with event rate {refused.event_rate:.1%}"
        yield Finding(
            f"The figures leave out {refused.rows:,} of {refused.rows + evidence.rows:,} rows "
            f"that were refused{rate}.",
            True,
        )


def _size(evidence: Evidence) -> Iterator[Finding]:
    others = evidence.rows - evidence.events
    if evidence.site:
        if min(evidence.events, others) < ENOUGH_TO_VALIDATE:
            yield Finding(
                f"The sample is small: {evidence.events:,} with the outcome and {others:,} "
                f"without, where a validation should have {ENOUGH_TO_VALIDATE} of each.",
                True,
            )
    elif size := evidence.sample_size:
        is_short = evidence.rows < size.needed
        yield Finding(
            f"The sample is {'too small' if is_short else 'large enough'} for {size.parameters} "
            f"candidate parameters: {evidence.rows:,} rows, where {size.needed:,} are needed.",
            is_short,
        )
