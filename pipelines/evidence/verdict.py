"""The one function that turns evidence into a decision. docs/evidence.md states its rules."""

import math
import re
import shlex
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from schemas.evidence import Evidence
from schemas.figures import Conclusion
from schemas.text.phrases import in_years
from schemas.verdict import Code, SiteRisk, Verdict
from scoring.statistics.conclusions import (
    RISK_MARGIN,
    Sentences,
    is_clear,
    judge_calibration,
    judge_ranking,
    standard_error,
)

# Ranking is too poor when the AUROC is under the floor, and its interval rules out that of a
# sound equation in an old or narrow population.
AUROC_FLOOR, SOUND_AUROC = 0.615, 0.665
# Of each outcome, below which an external validation is commonly held to be too small.
ENOUGH_TO_VALIDATE = 100
# The standard error of the observed rate, as a share of it, beyond which `use` is not shown.
LARGEST_ERROR = 0.125

_SAY = Sentences(
    {
        "ranks_poorly": "The model ranks patients too poorly to act on: AUROC {auroc}.",
        "ranking_unclear": "The model is not shown to rank patients usefully: AUROC {auroc}.",
        "ranks_usefully": "The model ranks patients usefully: AUROC {auroc}.",
        "sites_differ": "The sites differ, so one recalibration cannot suit them all. Observed "
        "over predicted risk runs from {lowest:.2f} at {lowest_at} to {highest:.2f} at "
        "{highest_at}.",
        "sites_off": "Risk is off at {sites}.",
        "sites_agree": "Risk is not shown to be off at {sites}.",
        "sites_not_judged": "There are too few patients, events or years to judge {sites}.",
        "small_validation": "The sample is small: {events:,} with the outcome and {others:,} "
        "without. A verdict needs about {needed:,} with the outcome, among patients like these.",
    }
)


class Rerun(NamedTuple):
    """The `corisk validate` that gave some evidence, and the column that names its sites."""

    command: str
    site: str | None = None
    # Whether the user has yet to say if the table's outcome is the model's own.
    is_outcome_open: bool = False
    # The name of the recalibrated copy, if that command already made one.
    copy: str | None = None


def with_verdict(evidence: Evidence, name: str, rerun: Rerun | None = None) -> Evidence:
    return evidence.model_copy(update={"verdict": decide(evidence, name, rerun)})


def decide(evidence: Evidence, name: str, rerun: Rerun | None = None) -> Verdict:
    """Weighs ranking first, then calibration overall and at each site, and then size."""
    ranking, calibration = _ranking(evidence), list(judge_calibration(evidence))
    sites, off = _sites(evidence.site_risks)
    reasons, needed = [ranking, *calibration, *sites], None
    code: Code
    if _ranks_poorly(evidence):
        code = "do-not-use"
    elif not ranking.is_concern and any(each.is_concern for each in reasons):
        code = "recalibrate"
    elif (times := _times_too_small(evidence)) > 1 or ranking.is_concern:
        events, others = _patients(evidence)
        code, needed = "unclear", 10 * math.ceil(round(max(events, 1) * max(times, 1.5), 6) / 10)
        reasons.append(
            _SAY.concern("small_validation", events=events, others=others, needed=needed)
        )
    else:
        code = "use"
    # One line for everyone mends the sites only if they are all off together.
    by_site = any(each.kind == "sites_differ" for each in sites) or not any(
        each.is_concern for each in calibration
    )
    step = _next(code, name, rerun, off if by_site else [])
    return Verdict(code=code, reasons=tuple(reasons), next=step, events_needed=needed)


def _ranks_poorly(evidence: Evidence) -> bool:
    auroc = evidence.metrics.get("auroc")
    if auroc is None:
        return False
    if auroc.low <= 0.5 and min(_patients(evidence)) >= ENOUGH_TO_VALIDATE:
        return True
    return auroc.value < AUROC_FLOOR and auroc.high < SOUND_AUROC


def _ranking(evidence: Evidence) -> Conclusion:
    auroc = evidence.metrics.get("auroc")
    if auroc is None or auroc.low <= 0.5:
        return next(judge_ranking(evidence))
    if auroc.value >= AUROC_FLOOR:
        return _SAY.remark("ranks_usefully", auroc=auroc)
    kind = "ranks_poorly" if _ranks_poorly(evidence) else "ranking_unclear"
    return _SAY.concern(kind, auroc=auroc)


def _sites(sites: Sequence[SiteRisk]) -> tuple[list[Conclusion], list[SiteRisk]]:
    """What there is to say of the sites, and those at which risk is off."""
    # The logarithm of observed over predicted risk, and its error, where a site can be judged.
    judged = {
        site: (math.log(site.observed / site.predicted), site.error)
        for site in sites
        if site.observed and site.predicted and site.error
    }
    margin, pairs, said = math.log(RISK_MARGIN), list(combinations(judged.values(), 2)), []
    off = [site for site, ratio in judged.items() if is_clear(*ratio, margin, len(judged))]
    if off:
        said.append(_SAY.concern("sites_off", sites=tuple(map(_in_words, off))))
    if off and any(
        is_clear(one[0] - other[0], math.hypot(one[1], other[1]), margin, len(pairs))
        for one, other in pairs
    ):
        lowest, *_, highest = sorted(judged, key=judged.__getitem__)
        differ = _SAY.concern(
            "sites_differ",
            lowest=math.exp(judged[lowest][0]),
            lowest_at=lowest.site,
            highest=math.exp(judged[highest][0]),
            highest_at=highest.site,
        )
        said.append(differ)
    if agree := tuple(_in_words(site) for site in judged if site not in off):
        said.append(_SAY.remark("sites_agree", sites=agree))
    if unjudged := tuple(site.site for site in sites if site not in judged):
        said.append(_SAY.remark("sites_not_judged", sites=unjudged))
    return said, off


def _in_words(site: SiteRisk) -> str:
    when = f" by {in_years(site.years)}" if site.years else ""
    risks = f"{site.predicted:.1%} predicted against {site.observed:.1%} observed"
    return f"{site.site} ({risks}{when})"


def _patients(evidence: Evidence) -> tuple[int, int]:
    """How many different patients are known to have had the outcome, and how many not to."""
    parts = [evidence.observed_rate, 1 - evidence.observed_rate, 0]
    if followed := evidence.follow_up:
        parts = [evidence.events, followed.competing + followed.reached, followed.censored]
    patients = evidence.patients or evidence.rows
    events, others, _ = (round(patients * part / sum(parts)) for part in parts)
    return events, others


def _times_too_small(evidence: Evidence) -> float:
    """How many times as many patients would be enough. Errors fall with the root of that."""
    rarer, auroc = min(_patients(evidence)), evidence.metrics.get("auroc")
    times = [ENOUGH_TO_VALIDATE / max(rarer, 1)]
    # With fewer patients, the errors themselves are too rough to go by.
    if evidence.observed and auroc and rarer >= ENOUGH_TO_VALIDATE / 2:
        error = standard_error(evidence.observed) / evidence.observed.value
        times.append((error / LARGEST_ERROR) ** 2)
        if auroc.value < AUROC_FLOOR:
            times.append(((auroc.high - auroc.value) / (SOUND_AUROC - AUROC_FLOOR)) ** 2)
    return max(times)


def _next(code: Code, name: str, rerun: Rerun | None, off: Sequence[SiteRisk]) -> str:
    """`off` are the sites that each need a recalibration of their own."""
    later = f"corisk validate {name} TABLE"
    command, column, is_outcome_open, made = rerun or Rerun(later)
    answer = ""
    if is_outcome_open:
        answer = ", adding --same-outcome if this outcome is the model's own, or --outcome-label"
    match code:
        case "use":
            return f"Once it is in service, watch it with: corisk monitor {name}"
        case "recalibrate" if made:
            return f"Go by the verdict of the copy, {made}, and see what is served: corisk models"
        case "recalibrate" if off:
            # A site that was not followed to the horizon cannot be recalibrated to it.
            site = min(off, key=lambda each: each.years is not None)
            if site.years:
                return f"Follow the sites that are off to the horizon, and then run: {command}"
            where = f" --where {shlex.quote(f'{column}={site.site}')}" if column else ""
            copy = re.sub(r"[^a-z0-9_]+", "-", f"{name}-{site.site}".lower())[:64]
            return (
                f"Recalibrate for each site that is off, on its patients alone{answer}: "
                f"{command}{where} --recalibrate --as {copy}"
            )
        case "recalibrate":
            return f"Recalibrate it{answer}: {command} --recalibrate --as {name}-local"
        case "do-not-use":
            return "Try another model or equation on these patients: corisk validate OTHER TABLE"
        case "unclear":
            return f"Gather more patients or longer follow-up, and then run: {later}"
