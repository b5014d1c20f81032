"""What a set of figures says about ranking and calibration, in sentences."""

from collections.abc import Iterator

from schemas.evidence import Conclusion, Performance


def concern(text: str) -> Conclusion:
    return Conclusion(text=text, is_concern=True)


def remark(text: str) -> Conclusion:
    return Conclusion(text=text, is_concern=False)


def in_words(names: list[str]) -> str:
    """
    >>> in_words(["age", "sex", "glucose"])
    'age, sex and glucose'
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def judge_ranking(
    now: Performance, in_development: Performance | None = None
) -> Iterator[Conclusion]:
    auroc, before = now.metrics.get("auroc"), in_development and in_development.metrics["auroc"]
    if auroc is None:
        yield concern("Every patient had the same outcome, so ranking cannot be judged.")
    elif auroc.low <= 0.5:
        yield concern(f"The model is not shown to rank patients better than chance: AUROC {auroc}.")
    elif before and auroc.high < before.value:
        yield concern(f"Ranking is worse than the {before.value:.3f} on its card: AUROC {auroc}.")
    elif before:
        yield remark(
            f"Ranking is not clearly below the {before.value:.3f} on its card: AUROC {auroc}."
        )


def judge_calibration(now: Performance) -> Iterator[Conclusion]:
    risks = f"{now.mean_risk:.1%} predicted against {now.events / now.rows:.1%} observed"
    if intercept := now.metrics.get("calibration_intercept"):
        if intercept.low > 0 or intercept.high < 0:
            error = "understated" if intercept.low > 0 else "overstated"
            yield concern(f"Risk is {error} on average: {risks}.")
        else:
            yield remark(f"Average risk agrees with the outcomes: {risks}.")
    slope = now.metrics.get("calibration_slope")
    if slope and (slope.low > 1 or slope.high < 1):
        error = "too close to the average" if slope.low > 1 else "too extreme"
        yield concern(f"Predictions are {error}: calibration slope {slope}.")
