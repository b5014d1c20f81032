"""`corisk models`, `corisk promote`, `corisk rollback` and `corisk withdraw`"""

from typing import TYPE_CHECKING, Annotated

import typer

import corisk
from corisk.cli.options import AsJson, Force, ModelName
from corisk.console import print_json, print_listing, print_table, remark

if TYPE_CHECKING:
    from schemas.card import Card


def models(as_json: AsJson = False) -> None:
    from corisk.api.registry import list_versions

    print_listing("versions", list_versions(), as_json=as_json)


def promote(
    name: ModelName,
    version: Annotated[int, typer.Argument(min=1, help="The version to serve.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    _change_champion(name, version, force=force, as_json=as_json)


def rollback(name: ModelName, force: Force = False, as_json: AsJson = False) -> None:
    _change_champion(name, None, force=force, as_json=as_json)


def withdraw(name: ModelName, as_json: AsJson = False) -> None:
    withdrawal = corisk.withdraw(name)
    remark(f"{name} is withdrawn." if withdrawal.is_new else f"{name} was already withdrawn.")
    for note in withdrawal.notes:
        remark(note)
    if as_json:
        print_json({"model": name, "is_new": withdrawal.is_new})


def _change_champion(name: str, version: int | None, *, force: bool, as_json: bool) -> None:
    from corisk.api.registry import carry_out, plan

    promotion = plan(name, version)
    if not as_json:
        _compare(promotion.cards)
    for note in carry_out(promotion, force=force).notes:
        remark(note)
    remark(f"{name} version {promotion.version} is the champion.")
    if as_json:
        cards = promotion.cards.items()
        figures = {number: card.evidence and card.evidence.summary() for number, card in cards}
        change = {"model": name, "version": promotion.version, "previous": promotion.previous}
        print_json(change | {"figures": figures})


def _compare(cards: dict[int, "Card"]) -> None:
    columns = [_particulars(card) for card in cards.values()]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, "") for column in columns)] for label in labels]
    print_table(["", *(f"Version {number}" for number in cards)], rows)


def _particulars(card: "Card") -> dict[str, object]:
    from schemas.figures import METRIC_LABELS

    if card.pathway:
        return {
            "Guideline": card.pathway.guideline,
            "Equations": ", ".join(card.pathway.models),
            "Inputs": ", ".join(card.features),
        }
    metrics = card.evidence.metrics if card.evidence else {}
    verdict = card.evidence and card.evidence.verdict
    return {
        "Verdict": verdict.code if verdict else "none",
        "Candidate": card.training.candidate["name"] if card.training else card.provenance,
        "Inputs": ", ".join(card.features),
        "Tested on": f"{card.evidence.rows:,} rows" if card.evidence else "nobody here",
        "Threshold": f"{card.threshold.value:g}",
    } | {label: metrics[name] for name, label in METRIC_LABELS.items() if name in metrics}
