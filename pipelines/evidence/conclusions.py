"""What the evidence says, in the sentences that open the report and close `corisk validate`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from pipelines.evidence.approaches import APPROACHES
from pipelines.evidence.verdict import AUROC_FLOOR, decide
from schemas.definition import Definition
from schemas.evidence import TESTING, Evidence
from schemas.figures import SMALLEST_CELL, Conclusion, Fact, Performance, compare_gain
from schemas.text.phrases import in_years
from scoring.statistics.conclusions import (
    Sentences,
    differ,
    is_risk_off,
    judge_calibration,
    judge_ranking,
)

# A threshold whose sensitivity or specificity is lower hardly parts the patients.
LEAST_USEFUL = 0.2
# A calibration intercept of this size puts the odds out by half.
NOTABLE_INTERCEPT = 0.4
NOTABLE_SHARE = 0.05
MOST_NAMED = 5

_FLATTERED = "If it did, the figures flatter it."
_UNCHECKED = "It could not be checked whether the version learned from these patients"
_SAY = Sentences(
    {
        "none found": "The patients that the version learned from were looked for, and none was "
        "found among those measured.",
        "not trained here": "Whether the equation's authors had any of these patients was not "
        "checked.",
        "no record": f"{_UNCHECKED}, since this home has no record of them all. {_FLATTERED}",
        "too coarse": f"{_UNCHECKED}, since the fields that the table gives cannot tell them "
        f"from strangers. {_FLATTERED}",
        "compared": "The model ranks patients {verdict} than {scores}.",
        "compared_among": "The model ranks patients {verdict} than {scores}, among {patients}.",
        "not_compared": "There is no comparison with {score}. {why}",
        "extended": "The extended model ranks patients {verdict} than {others}.",
        "latest": "On the patients who entered from {since}, a model fitted on the earlier ones "
        "had AUROC {auroc}, and predicted {predicted:.1%} against {observed:.1%} observed.",
        "sites": "AUROC runs from {lowest:.3f} to {highest:.3f} across {sites} sites.",
        "low_specificity": "Nearly everyone without the outcome reaches the threshold: "
        "specificity is {groups}.",
        "low_sensitivity": "Nearly everyone with the outcome stays below the threshold: "
        "sensitivity is {groups}.",
        "chance_within": "Ranking is not shown to beat chance everywhere: AUROC is {groups}.",
        "miscalibrated_within": "Average risk is off for some patients: {groups}.",
        "testing_differs": "Calibration depends on whether {field} was measured: {measured} where "
        "it was, and {unmeasured} where it was not. The model does not fit the habits of testing "
        "in this table.",
        "testing_alike": "Calibration is not shown to differ between patients who were and were "
        "not measured for {fields}.",
        "left_out": "The figures leave out {rows:,} of the table's {total:,} rows: {reasons}.",
        "refused_rate": "Of the refused rows whose outcome is known, {rate:.1%} had the outcome.",
        "repeated": "The {rows:,} rows hold at least {patients:,} distinct patients. Rows that "
        "share a key, or cannot be told apart, count as one, though strangers can be alike.",
        "censored": "{censored:,} of {rows:,} were censored before {horizon_counted}. The others "
        "are weighted to stand in for them.",
        "would_refuse": "This version would refuse {rows:,} of its own training rows.",
        "sample_size": "The sample is {verdict} for {parameters} candidate parameters: "
        "{available:,} {unit}, where {needed:,} are needed.",
    }
)


def conclude(
    evidence: Evidence, definition: Definition, on_card: Performance | None = None
) -> list[Conclusion]:
    """The verdict's reasons, and then all else. `on_card` is what a validated version claimed."""
    reasons = (evidence.verdict or decide(evidence, definition.name)).reasons
    return [
        *reasons,
        *(each for each in judge_ranking(evidence, on_card) if each not in reasons),
        *_table(evidence),
        *_sites_and_dates(evidence),
        *_subgroups(evidence, definition),
        *_testing(evidence, definition),
        *_comparators(evidence),
        *_patients(evidence),
        *_size(evidence),
    ]


def heading_of(by: str, definition: Definition) -> str:
    """What some subgroups go by, in words."""
    if by in definition.subgroups:
        return definition.fields[by].label if by in definition.fields else by
    if by.startswith(TESTING):
        return f"Testing of {definition.fields[by.removeprefix(TESTING)].label}"
    return "Entry" if by == "date" else by.capitalize()


def _table(evidence: Evidence) -> Iterator[Conclusion]:
    if evidence.validated:
        kind = evidence.validated.overlap
        yield _SAY.conclude(kind, kind in ("no record", "too coarse"))


def _sites_and_dates(evidence: Evidence) -> Iterator[Conclusion]:
    aurocs = [site.performance.metrics["auroc"] for site in evidence.sites if site.performance]
    if len(aurocs) > 1:
        values = [auroc.value for auroc in aurocs]
        pairs = list(combinations(aurocs, 2))
        vary = any(differ(*pair, tests=len(pairs)) for pair in pairs)
        yield _SAY.conclude(
            "sites", vary, lowest=min(values), highest=max(values), sites=len(values)
        )
    if evidence.by_date:
        latest = evidence.by_date.performance
        judged = (*judge_ranking(latest, evidence), *judge_calibration(latest))
        yield _SAY.conclude(
            "latest",
            # A few late events cannot show that it beats chance, which is no fault of the model.
            any(each.is_concern and each.kind != "chance" for each in judged)
            or latest.metrics["auroc"].high < AUROC_FLOOR,
            since=evidence.by_date.since,
            auroc=latest.metrics["auroc"],
            predicted=latest.mean_risk,
            observed=latest.observed_rate,
        )


def _subgroups(evidence: Evidence, definition: Definition) -> Iterator[Conclusion]:
    overall = dict(_faults(evidence, evidence, 1))
    tests = len(evidence.subgroups) + len(evidence.sites)
    found = defaultdict(list, {kind: [f"{figure} overall"] for kind, figure in overall.items()})
    for group in (*evidence.subgroups, *evidence.sites):
        if group.by.startswith(TESTING):
            continue
        faults = _faults(group.performance, evidence, tests) if group.performance else ()
        for kind, figure in faults:
            # The verdict has judged each site's risks.
            if kind not in overall and (group.by, kind) != ("site", "miscalibrated_within"):
                found[kind] += [f"{figure} ({heading_of(group.by, definition)}: {group.label})"]
    for kind, groups in found.items():
        more = [f"likewise in {len(groups) - MOST_NAMED} more"] if len(groups) > MOST_NAMED else []
        # One threshold on true risks also misses the young and flags the old.
        yield _SAY.conclude(kind, not kind.startswith("low_"), groups=(*groups[:MOST_NAMED], *more))


def _faults(group: Performance, overall: Performance, tests: int) -> Iterator[tuple[str, str]]:
    """What is clearly wrong in a group, with the figure that shows it."""
    for name in ("specificity", "sensitivity"):
        figure = group.metrics.get(name)
        if figure and figure.value < LEAST_USEFUL and figure.high < 0.5:
            yield f"low_{name}", f"{figure.value:.1%}"
    if "auroc" not in group.metrics:
        return
    auroc, intercept = group.metrics["auroc"], group.metrics["calibration_intercept"]
    is_poor = auroc.low <= 0.5 and auroc.high < AUROC_FLOOR <= overall.metrics["auroc"].value
    if is_poor and differ(auroc, overall.metrics["auroc"], 0, tests):
        yield "chance_within", f"{auroc.value:.3f}"
    is_off = is_risk_off(group, tests) and abs(intercept.value) > NOTABLE_INTERCEPT
    # Where everyone's risk is off the same way, that has been said already.
    pooled = overall.metrics["calibration_intercept"]
    if is_off and not (is_risk_off(overall) and pooled.value * intercept.value > 0):
        yield "miscalibrated_within", _risks(group)


def _risks(group: Performance) -> str:
    return f"{group.mean_risk:.1%} predicted against {group.observed_rate:.1%} observed"


def _testing(evidence: Evidence, definition: Definition) -> Iterator[Conclusion]:
    """Compares the calibration intercepts of measured and unmeasured patients."""
    found = defaultdict(list)
    for group in evidence.subgroups:
        figures = group.performance
        if group.by.startswith(TESTING) and figures and "calibration_intercept" in figures.metrics:
            found[group.by.removeprefix(TESTING)].append(figures)
    pairs, alike = {name: pair for name, pair in found.items() if len(pair) == 2}, []
    for name, pair in pairs.items():
        one, other = (figures.metrics["calibration_intercept"] for figures in pair)
        label = definition.fields[name].label
        if differ(one, other, NOTABLE_INTERCEPT / 2, len(pairs)):
            measured, unmeasured = map(_risks, pair)
            yield _SAY.concern(
                "testing_differs", field=label, measured=measured, unmeasured=unmeasured
            )
        else:
            alike.append(label)
    if alike:
        yield _SAY.remark("testing_alike", fields=tuple(alike))


def _comparators(evidence: Evidence) -> Iterator[Conclusion]:
    titles = defaultdict(list)
    for comparison in evidence.comparisons:
        titles[comparison.verdict, comparison.patients].append(comparison.title)
    kind = "compared_among" if len({patients for _, patients in titles}) > 1 else "compared"
    for (verdict, patients), scores in titles.items():
        yield _SAY.conclude(
            kind, verdict == "worse", verdict=verdict, scores=tuple(scores), patients=patients
        )
    for score, why in evidence.not_compared.items():
        yield _SAY.remark("not_compared", score=score, why=why)
    if started := evidence.started_from:
        others: dict[str, list[str]] = defaultdict(list)
        for name, approach in started.approaches.items():
            if approach.auroc_gain:
                label = APPROACHES[name].format(started.model)
                others[compare_gain(approach.auroc_gain)].append(label)
        for verdict, named in others.items():
            yield _SAY.conclude(
                "extended", verdict == "worse", verdict=verdict, others=tuple(named)
            )


def _patients(evidence: Evidence) -> Iterator[Conclusion]:
    if rows := sum(evidence.left_out.values()):
        total = rows + evidence.rows
        reasons = tuple(f"{count:,} {reason}" for reason, count in evidence.left_out.items())
        is_notable = rows - evidence.set_aside > NOTABLE_SHARE * (total - evidence.set_aside)
        yield _SAY.conclude("left_out", is_notable, rows=rows, total=total, reasons=reasons)
    refused = evidence.validated.refused if evidence.validated else None
    if refused and refused.rows >= SMALLEST_CELL and refused.event_rate is not None:
        yield _SAY.remark("refused_rate", rate=refused.event_rate)
    if evidence.patients and evidence.patients < evidence.rows:
        yield _SAY.remark("repeated", rows=evidence.rows, patients=evidence.patients)
    if (followed := evidence.follow_up) and followed.censored:
        horizon = followed.horizon_years
        counted = evidence.events + followed.competing + followed.reached + followed.censored
        when: dict[str, Fact] = {"horizon": horizon, "horizon_counted": in_years(horizon)}
        yield _SAY.remark("censored", censored=followed.censored, rows=counted, **when)
    if (refused := evidence.would_refuse) and refused.rows:
        is_notable = refused.rows > NOTABLE_SHARE * evidence.rows
        yield _SAY.conclude("would_refuse", is_notable, rows=refused.rows)


def _size(evidence: Evidence) -> Iterator[Conclusion]:
    if not evidence.validated and (size := evidence.sample_size):
        available = size.available or evidence.rows
        unit = "patients' worth of full follow-up" if evidence.follow_up else "patients"
        yield _SAY.conclude(
            "sample_size",
            # Riley's rule forecasts overfitting, which held-out figures that pass have ruled out.
            available < size.needed and not (evidence.verdict and evidence.verdict.code == "use"),
            verdict="too small" if available < size.needed else "large enough",
            parameters=size.parameters,
            available=available,
            unit=unit if size.available else "rows",
            needed=size.needed,
        )
