"""What the figures say, in the sentences that open the report and close `corisk validate`."""

from collections.abc import Iterator

from schemas.evidence import Conclusion, Evidence, Performance
from scoring.statistics.findings import concern, in_words, judge_calibration, judge_ranking

# Of each outcome, below which an external validation is commonly held to be too small.
ENOUGH_TO_VALIDATE = 100


def findings(evidence: Evidence, in_development: Performance | None = None) -> list[Conclusion]:
    return [
        *judge_ranking(evidence, in_development),
        *judge_calibration(evidence),
        *_published_scores(evidence),
        *_refusals(evidence),
        *_size(evidence),
    ]


def _published_scores(evidence: Evidence) -> Iterator[Conclusion]:
    titles: dict[tuple[str, str], list[str]] = {}
    for comparison in evidence.comparisons:
        titles.setdefault((comparison.verdict, comparison.patients), []).append(comparison.title)
    are_subsets = len({patients for _, patients in titles}) > 1
    for (verdict, patients), named in titles.items():
        among = f", among {patients}" if are_subsets else ""
        yield Conclusion(
            text=f"The model ranks patients {verdict} than {in_words(named)}{among}.",
            is_concern=verdict != "better",
        )


def _refusals(evidence: Evidence) -> Iterator[Conclusion]:
    if evidence.validated and (refused := evidence.validated.refused).rows:
        rate = "" if refused.event_rate is None else f", with event rate {refused.event_rate:.1%}"
        yield concern(
            f"The figures leave out {refused.rows:,} of {refused.rows + evidence.rows:,} rows "
            f"that were refused{rate}."
        )


def _size(evidence: Evidence) -> Iterator[Conclusion]:
    others = evidence.rows - evidence.events
    if evidence.validated:
        if min(evidence.events, others) < ENOUGH_TO_VALIDATE:
            yield concern(
                f"The sample is small: {evidence.events:,} with the outcome and {others:,} "
                f"without, where a validation should have {ENOUGH_TO_VALIDATE} of each."
            )
    elif size := evidence.sample_size:
        is_short = evidence.rows < size.needed
        yield Conclusion(
            text=f"The sample is {'too small' if is_short else 'large enough'} for "
            f"{size.parameters} candidate parameters: {evidence.rows:,} rows, where "
            f"{size.needed:,} are needed.",
            is_concern=is_short,
        )
