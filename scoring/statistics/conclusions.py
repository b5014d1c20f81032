"""What a set of figures says about ranking and calibration, for reports and for monitoring."""

import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist

from schemas.figures import Conclusion, Estimate, Fact, Performance
from schemas.text.phrases import listed
from scoring.statistics.curves import Z_95

# How often a true model may be faulted, by each family of tests.
FALSE_ALARMS = 0.01
# The factors, either way, by which the average risk and the calibration slope may be out.
RISK_MARGIN, SLOPE_MARGIN = 1.25, 4 / 3


class Sentences:
    """The wording of some kinds of conclusion, as templates over their facts.

    >>> sentences = Sentences({"drifted": "{inputs} moved in {share:.0%} of the patients."})
    >>> found = sentences.concern("drifted", inputs=("Age", "Sex"), share=0.25)
    >>> found.kind, found.facts["share"], found.text
    ('drifted', 0.25, 'Age and Sex moved in 25% of the patients.')
    """

    def __init__(self, templates: Mapping[str, str]) -> None:
        self._templates = templates

    def concern(self, kind: str, /, **facts: Fact) -> Conclusion:
        """A conclusion that the reader should act on."""
        return self.conclude(kind, True, **facts)

    def remark(self, kind: str, /, **facts: Fact) -> Conclusion:
        """A conclusion that only informs."""
        return self.conclude(kind, False, **facts)

    def conclude(self, kind: str, is_concern: bool, /, **facts: Fact) -> Conclusion:
        words = {
            k: listed(x, in_full=True) if isinstance(x, tuple) else x for k, x in facts.items()
        }
        text = self._templates[kind].format(**words)
        return Conclusion(kind=kind, facts=facts, text=text, is_concern=is_concern)


_RISKS = "{predicted:.1%} predicted against {observed:.1%} observed."
_SAY = Sentences(
    {
        "one_outcome": "Every patient had the same outcome, so ranking cannot be judged.",
        "chance": "The model is not shown to rank patients better than chance: AUROC {auroc}.",
        "ranking_fell": "Ranking is worse than the {before:.3f} on its card: AUROC {auroc}.",
        "ranking_held": "Ranking is not clearly below the {before:.3f} on its card: AUROC {auroc}.",
        "risk_understated": f"Risk is understated on average: {_RISKS}",
        "risk_overstated": f"Risk is overstated on average: {_RISKS}",
        "risk_agrees": f"Average risk agrees with the outcomes: {_RISKS}",
        "risk_close": f"Average risk is close enough to the outcomes: {_RISKS}",
        "risk_unclear": f"Average risk is not shown to be off: {_RISKS}",
        "too_moderate": "Predictions are too close to the average: calibration slope {slope}.",
        "too_extreme": "Predictions are too extreme: calibration slope {slope}.",
    }
)


def standard_error(figure: Estimate) -> float:
    """From the width of its interval."""
    return (figure.high - figure.low) / (2 * Z_95)


def is_clear(difference: float, error: float, margin: float = 0, tests: int = 1) -> bool:
    """Whether a difference is beyond both the margin and chance, as one of so many `tests`."""
    return abs(difference) > max(margin, error * NormalDist().inv_cdf(1 - FALSE_ALARMS / tests / 2))


def differ(one: Estimate, other: Estimate, margin: float = 0, tests: int = 1) -> bool:
    """`is_clear` for the difference between two independent figures."""
    error = math.hypot(standard_error(one), standard_error(other))
    return is_clear(one.value - other.value, error, margin, tests)


def is_risk_off(now: Performance, tests: int = 1) -> bool:
    """Whether the share with the outcome, or the share without, is clearly beyond the margin."""
    intercept = now.metrics["calibration_intercept"]
    return _is_beyond_margin(now) and is_clear(intercept.value, standard_error(intercept), 0, tests)


def _is_beyond_margin(now: Performance) -> bool:
    shares = (now.observed_rate, now.mean_risk), (1 - now.observed_rate, 1 - now.mean_risk)
    return any(max(pair) > RISK_MARGIN * min(pair) for pair in shares)


def judge_ranking(now: Performance, on_card: Performance | None = None) -> Iterator[Conclusion]:
    """Compares the AUROC with chance, and with that on the version's card if it has one."""
    auroc = now.metrics.get("auroc")
    before = on_card.metrics.get("auroc") if on_card else None
    if auroc is None:
        yield _SAY.concern("one_outcome")
    elif auroc.low <= 0.5:
        yield _SAY.concern("chance", auroc=auroc)
    elif before and auroc.value < before.value and differ(before, auroc):
        yield _SAY.concern("ranking_fell", auroc=auroc, before=before.value)
    elif before:
        yield _SAY.remark("ranking_held", auroc=auroc, before=before.value)


def judge_calibration(now: Performance) -> Iterator[Conclusion]:
    """Says whether the mean risk, and the spread of the risks, clearly differ from the outcomes."""
    risks = {"predicted": now.mean_risk, "observed": now.observed_rate}
    if intercept := now.metrics.get("calibration_intercept"):
        if is_risk_off(now):
            kind = "risk_understated" if intercept.value > 0 else "risk_overstated"
            yield _SAY.concern(kind, **risks)
        elif _is_beyond_margin(now):
            yield _SAY.remark("risk_unclear", **risks)
        else:
            yield _SAY.remark("risk_close" if intercept.excludes(0) else "risk_agrees", **risks)
    slope = now.metrics.get("calibration_slope")
    is_beyond = slope and not 1 / SLOPE_MARGIN <= slope.value <= SLOPE_MARGIN
    if slope and is_beyond and is_clear(slope.value - 1, standard_error(slope)):
        yield _SAY.concern("too_moderate" if slope.value > 1 else "too_extreme", slope=slope)
