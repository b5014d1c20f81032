"""`corisk models`, `corisk promote` and `corisk rollback`"""

from typing import Annotated

import typer

from corisk.console import AsJson, Force, ModelName, print_json, print_listing

app = typer.Typer()


@app.command()
def models(as_json: AsJson = False) -> None:
    """List the registered versions."""
    from scoring.storage.registry import Registry
    from scoring.storage.settings import Settings

    registry = Registry(Settings())
    versions = [
        {
            "model": name,
            "version": version,
            "aliases": [alias for alias, number in aliases.items() if number == version],
            "candidate": tags.get("candidate"),
            "inputs": int(tags["inputs"]) if tags.get("inputs", "").isdecimal() else None,
            "auroc": float(tags["auroc"]) if "auroc" in tags else None,
        }
        for name, aliases in registry.aliases().items()
        for version, tags in registry.versions(name).items()
    ]
    print_listing("versions", versions, as_json=as_json)


@app.command()
def promote(
    name: ModelName,
    version: Annotated[int, typer.Argument(min=1, help="The version to serve.")],
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Make a version the champion. A running service follows within seconds."""
    _change_champion(name, version, force=force, as_json=as_json)


@app.command()
def rollback(name: ModelName, force: Force = False, as_json: AsJson = False) -> None:
    """Go back to the previous champion."""
    _change_champion(name, None, force=force, as_json=as_json)


def _change_champion(name: str, version: int | None, *, force: bool, as_json: bool) -> None:
    from corisk.promotion import Promotion
    from scoring.storage.settings import Settings

    promotion = Promotion(Settings(), name, version)
    if not as_json:
        promotion.show()
    promotion.carry_out(force=force)
    if as_json:
        cards = promotion.incumbents | {promotion.version: promotion.card}
        print_json(
            {
                "model": name,
                "version": promotion.version,
                "previous": promotion.previous,
                "figures": {number: card.evidence.summary() for number, card in cards.items()},
            }
        )
