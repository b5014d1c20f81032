"""What monitoring found, in sentences."""

from collections.abc import Iterator

from scipy.special import bdtrc

from schemas.card import Card
from schemas.evidence import SMALLEST_CELL, Conclusion
from scoring.statistics.findings import concern, in_words, judge_calibration, judge_ranking, remark
from service.monitoring.inputs import FALSE_ALARMS, FEWEST_VALUES
from service.monitoring.result import Monitoring, Outcomes, Replay

# A share of patients that is worth a word when it is imputed or held beyond that in training.
NOTABLE_SHARE = 0.1
WELL_FOLLOWED_UP = 0.8


def findings(result: Monitoring, card: Card) -> Iterator[Conclusion]:
    if not result.patients:
        yield remark("No patient has been scored. Examples and what-if edits do not count.")
        return
    yield from _inputs(result)
    yield from _outcomes(result.outcomes, card)
    if result.challenger:
        yield from _challenger(result.challenger)
    if changes := "; ".join(result.challenger_changes):
        yield concern(f"The challenger is not replayed, because {changes}.")


def _inputs(result: Monitoring) -> Iterator[Conclusion]:
    if result.refused:
        yield remark(
            f"Left out of the drift figures: {result.refused:,} records, sent to other versions, "
            "that the champion would refuse."
        )
    if result.unreadable:
        yield remark(
            f"Left out of the drift figures: {result.unreadable:,} patients, scored by versions "
            "with other units, codes or outcome."
        )
    if result.examined < FEWEST_VALUES:
        yield remark(f"Drift is judged from {FEWEST_VALUES} patients on.")
        return

    def is_notable(share: float, usual: float) -> bool:
        by_chance = bdtrc(round(share * result.examined) - 1, result.examined, usual)
        return share > usual + NOTABLE_SHARE and by_chance < FALSE_ALARMS / len(result.inputs)

    inputs = result.inputs
    faults = {
        "Far from the training patients": [i.label for i in inputs if i.verdict == "drifted"],
        "Somewhat unlike the training patients": [i.label for i in inputs if i.verdict == "moved"],
        "Imputed far more often than in training": [
            i.label for i in inputs if is_notable(i.imputed, i.imputed_in_training)
        ],
        "Often beyond the training range": [
            i.label for i in inputs if i.beyond_range > NOTABLE_SHARE
        ],
    }
    yield from (concern(f"{fault}: {in_words(named)}.") for fault, named in faults.items() if named)
    if not any(faults.values()):
        yield remark("No input has clearly drifted from the training patients.")


def _outcomes(outcomes: Outcomes, card: Card) -> Iterator[Conclusion]:
    if outcomes.share_known is None:
        yield remark(
            f"No prediction is yet older than the outcome's {outcomes.horizon_years:g}-year "
            "horizon, so none is judged."
        )
        return
    known = (
        f"Outcomes are posted for {outcomes.known:,} of the {outcomes.due:,} patients who could "
        f"have one ({outcomes.share_known:.1%})."
    )
    if not outcomes.performance:
        yield remark(f"{known} Figures need {SMALLEST_CELL} with the outcome and as many without.")
        return
    if outcomes.share_known < WELL_FOLLOWED_UP:
        yield concern(f"{known} The figures are biased if the others differ.")
    else:
        yield remark(known)
    yield from judge_ranking(outcomes.performance, card.evidence)
    yield from judge_calibration(outcomes.performance)


def _challenger(replay: Replay) -> Iterator[Conclusion]:
    name = f"The challenger, version {replay.version},"
    if replay.refused:
        yield concern(f"{name} would refuse {replay.refused:,} of {replay.patients:,} records.")
    if replay.changed_decisions is not None:
        yield remark(
            f"{name} would put {replay.changed_decisions:.1%} of patients on the other side of "
            "the threshold."
        )
    if replay.outcomes:
        loss = replay.outcomes.differences["log_loss"]
        verdict = "better" if loss.high < 0 else "worse" if loss.low > 0 else "no better"
        yield Conclusion(
            text=f"{name} predicts the outcomes {verdict} than the champion: "
            f"log loss differs by {loss}.",
            is_concern=loss.low > 0,
        )
