"""Gives each guideline equation, pathway and dataset a first champion."""

from collections.abc import Callable

from corisk.admin.upgrades import current_version, waiting_notice
from corisk.api.registration import register
from corisk.console import remark
from schemas.catalogue import definition_paths, load_definition
from schemas.equation import GUIDELINE_EQUATIONS, equation_names
from schemas.errors import UnavailableError, UserError
from schemas.pathway import pathway_names
from schemas.text.messages import Command, for_shell
from scoring.storage.compatibility import UNFIT
from scoring.storage.registry import CHAMPION, Registry
from scoring.storage.settings import Settings
from service.models.cache import ModelCache


def bootstrap(settings: Settings) -> None:
    """Registers the equations and pathways, and then trains what has no champion.

    What cannot be done is skipped, with one line that says why. It raises `UserError` only if
    nothing at all can be served.
    """
    registry = Registry(settings)
    entries = registry.entries()
    # A fresh registry would withdraw the site's own models, and reuse their version numbers.
    cached = () if entries else ModelCache(settings).champions(last_withdrawn={})
    if cached and not registry.has_held(cached):
        remark(
            "The registry is empty, but state/models holds versions that were served: mount or "
            "restore mlruns/, or delete state/models to start afresh."
        )
        return
    had_one = {name for name, entry in entries.items() if entry.has_had_a_champion}
    withdrawn = {name for name in had_one if CHAMPION not in entries[name].aliases}
    withdrawn |= registry.withdrawn()
    in_use = [name for name in equation_names() if name in had_one - withdrawn]
    datasets = definition_paths(settings.datasets_dir)
    steps: list[tuple[str, Callable[[str, Settings], None]]] = [
        *((name, _register) for name in dict.fromkeys([*GUIDELINE_EQUATIONS, *in_use])),
        *((name, _register) for name in pathway_names()),
        *((name, _train) for name in datasets if name in withdrawn or name not in had_one),
    ]
    for name, step in steps:
        if name in withdrawn:
            remark(f"Skipped {name}, which was withdrawn. `corisk promote` serves it again.")
            continue
        try:
            step(name, settings)
        except UnavailableError:
            raise
        except UserError as error:
            skipped = f"the equation {name}" if name in equation_names() else name
            remark(f"Skipped {skipped}. {for_shell(error)}")
    served = [
        name
        for name, own in registry.aliases().items()
        if CHAMPION in own and name not in withdrawn
    ]
    if not served:
        raise UserError("Nothing can be served: the lines above say why.")
    remark(f"Ready to serve: {', '.join(served)}.")
    if notice := waiting_notice(registry):
        remark(notice)


def _register(name: str, settings: Settings) -> None:
    """After an upgrade that changes an equation, the new version waits as challenger."""
    is_equation = name in equation_names()
    if is_equation and current_version(Registry(settings), name):
        return
    registration = register(name)
    # `waiting_notice` lists the equations that wait.
    if registration.is_new and (registration.alias == CHAMPION or not is_equation):
        remark(registration.message)


def _train(name: str, settings: Settings) -> None:
    registry = Registry(settings)
    if (model := registry.entries().get(name)) and model.versions:
        card = registry.readable_card(model, max(model.versions))
        if card and card.is_unfit:  # or every start would add the same version again
            raise UserError(f"It has no champion, because {UNFIT}: see ", Command("train"), ".")

    # The training libraries take seconds to import, and a public table is often not to be had.
    from pipelines.tables.published import fetch_published

    definition = load_definition(name, settings.datasets_dir)
    if not definition.source.path:
        fetch_published(definition, settings)

    from corisk.api.training import train

    remark(str(train(name, preset="quick")))
