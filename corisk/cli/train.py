"""`corisk train`"""

from typing import TYPE_CHECKING, Any

from corisk.cli.options import AsJson, with_options
from corisk.cli.verdict import print_how_to_serve, print_verdict
from corisk.console import print_json, print_table, remark
from schemas.options import Train

if TYPE_CHECKING:
    from corisk.api.training import TrainingResult
    from schemas.evidence import StartedFrom


@with_options(Train, arguments=["name"], without=["progress"])
def train(keywords: dict[str, Any], as_json: AsJson = False) -> None:
    from pipelines.training.recording import recording_apart

    promote, force = keywords.pop("promote"), keywords.pop("force")
    with recording_apart():  # first, so that the two processes import their libraries side by side
        from corisk.api import training

        try:
            result = training.train(**keywords)
        except training.NotRegisteredError as error:
            if as_json:
                print_json(error.summary)
            else:
                _print_leaderboard(error.summary["leaderboard"])
            raise
    try:
        if promote:
            said, result = len(result.notes), training.promoted(result, force=force)
            for note in result.notes[said:]:
                remark(note)
    finally:  # the version exists even if it may not be promoted
        if as_json:
            print_json(result.summary())
        else:
            _print_result(result)


def _print_result(result: "TrainingResult") -> None:
    card, evidence = result.card, result.card.evidence
    assert evidence
    print_verdict(evidence, result.conclusions)
    _print_leaderboard(result.leaderboard)
    if result.leaderboard[0]["role"] != "winner":
        print("The default gives way only to a contender that is clearly and usefully better.")
    if evidence.started_from:
        _print_approaches(evidence.started_from)
    needed = card.definition.needed(card.features)
    print(f"Inputs: {', '.join(result.features)}")
    if evidence.started_from or needed != result.features:
        others = [name for name in needed if name not in result.features]
        also = f", with {', '.join(others)} to check whom it is for" if others else ""
        print(f"A record needs {len(needed)} inputs{also}.")
    print(f"Threshold: {card.threshold.value:g}\n{card.threshold.note}")
    print(result)
    print_how_to_serve(result.model, result.version, result.alias, evidence)


def _print_approaches(started: "StartedFrom") -> None:
    from pipelines.evidence.approaches import APPROACHES

    rows = [
        (
            APPROACHES[name].format(started.model),
            approach.performance.metrics["auroc"],
            f"{approach.performance.metrics['brier'].value:.4f}",
            approach.auroc_gain or "",
        )
        for name, approach in started.approaches.items()
    ]
    header = "Approach", "AUROC", "Brier", "AUROC that extending gains"
    print_table(header, rows, f"Starting from {started.model}")


def _print_leaderboard(leaderboard: list[dict[str, Any]]) -> None:
    formats = {"log_loss": ".4f", "auroc": ".4f", "brier": ".4f", "inputs": ".0f"}
    rows = [
        (
            row["candidate"],
            *(format(row[key], form) if key in row else "" for key, form in formats.items()),
            row["error"] or ("" if row["role"] == "contender" else row["role"]),
        )
        for row in leaderboard
    ]
    print_table(("Candidate", "Log loss", "AUROC", "Brier", "Inputs", ""), rows, "Leaderboard")
