"""`corisk.models`, `corisk.promote`, `corisk.rollback` and `corisk.withdraw`"""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from corisk.api.arguments import checked
from corisk.shadowing import require_own
from schemas.card import Card
from schemas.errors import UnavailableError, UserError
from schemas.text.messages import Command, Message, Option
from scoring.storage import compatibility
from scoring.storage.changes import RegistryEditor
from scoring.storage.compatibility import UNFIT
from scoring.storage.embedded import LOCK_WAIT_SECONDS
from scoring.storage.entries import PATHWAY_TAG, UnconfirmedError
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    from sqlalchemy import Engine

_COLUMNS = (
    "model",
    "version",
    "in_service",
    "aliases",
    "provenance",
    "candidate",
    "inputs",
    "auroc",
    "kind",
)


@dataclass(frozen=True)
class Promotion:
    """A change of champion. `previous` is the version that was in service before it, if any."""

    model: str
    version: int
    previous: int | None
    is_rollback: bool
    ends_withdrawal: bool
    # Why callers of the previous version would be refused or misread.
    breaks: list[str]
    # What could not be checked.
    notes: list[str]
    # Of both versions, as far as they can be read.
    cards: dict[int, Card] = field(repr=False)


@dataclass(frozen=True)
class Withdrawal:
    """A model or pathway that no longer answers. `notes` says what could not be done in MLflow."""

    model: str
    is_new: bool
    notes: list[str]


@checked
def models() -> "pd.DataFrame":
    """Every registered version: a row for each, with its aliases and whether it is in service."""
    import pandas as pd

    return pd.DataFrame(list_versions(), columns=_COLUMNS)


@checked
def promote(name: str, version: int, *, force: bool = False) -> Promotion:
    """Make a version the champion. A running service follows within seconds.

    Raises `UserError` if callers of the present champion would be refused or misread, or if the
    version's verdict is do-not-use, unless `force` is set.
    """
    return carry_out(plan(name, version), force=force)


@checked
def rollback(name: str, *, force: bool = False) -> Promotion:
    """Return to the version that was in service before the present one.

    Raises `UserError` if that changes a unit, a code or the outcome, unless `force` is set.
    """
    return carry_out(plan(name, None), force=force)


@checked
def withdraw(name: str) -> Withdrawal:
    """Stop every version of a model or pathway, until one is promoted.

    A running service follows within seconds, even while MLflow is down.
    """
    require_own("service")
    from service.store import champions
    from service.store.database import open_database

    settings, notes = Settings(), []
    registry = RegistryEditor(settings)
    with open_database(settings) as database:
        if not champions.was_served(database, name):  # or a silent MLflow would hold it up
            try:
                registry.entry(name)
            except UnavailableError:
                notes.append(f"No service has served {name}, and MLflow is down: check the name.")
        is_new = champions.withdraw(database, name)
        try:
            _delete_champion(name, registry, database)
        except UserError as error:
            left = "MLflow may still show its champion alias, until you withdraw it again. "
            notes.append(Message(left, error))
    return Withdrawal(name, is_new, notes)


def list_versions() -> list[dict[str, Any]]:
    """The rows of `models`, with None for what a version does not have."""
    registry, rows = Registry(Settings()), []
    withdrawn = registry.withdrawn()
    for name, model in registry.entries().items():
        in_service = None if name in withdrawn else registry.champion(model).version
        for version, tags in model.versions.items():
            row = (
                name,
                version,
                version == in_service,
                [alias for alias, number in model.aliases.items() if number == version],
                tags.get("provenance", "trained"),
                tags.get("candidate"),
                _number(int, tags.get("inputs")),
                _number(float, tags.get("auroc")),
                "pathway" if PATHWAY_TAG in tags else "model",
            )
            rows.append(dict(zip(_COLUMNS, row, strict=True)))
    return rows


def plan(name: str, version: int | None) -> Promotion:
    """Loads and checks a version, and changes nothing. With no version, it plans a rollback."""
    registry = RegistryEditor(Settings())
    model = registry.entry(name)
    if version is None:  # it could return to the very version that was withdrawn
        registry.require_not_withdrawn(name)
    is_withdrawn = name in registry.withdrawn()
    previous = None if is_withdrawn else registry.champion(model).version
    target = registry.previous_champion(name) if version is None else version
    card = registry.checked_card(model, target)
    if card.pathway:
        registry.require_equations(model, target)
    # Callers of a withdrawn model were written for the last version that it had.
    in_use = previous or next(reversed(model.champion_history), None)
    is_rollback, breaks, notes, cards = version is None, [], [], {}
    if in_use and (before := registry.readable_card(model, in_use)):
        breaks, cards = compatibility.breaks(before, card, rollback=is_rollback), {in_use: before}
    elif in_use:
        notes = [f"Version {in_use} is deleted or damaged, so units and codes were not compared."]
    cards[target] = card
    return Promotion(name, target, previous, is_rollback, is_withdrawn, breaks, notes, cards)


def carry_out(promotion: Promotion, *, force: bool) -> Promotion:
    """Changes the champion as planned, and records who did so."""
    name, version, breaks = promotion.model, promotion.version, promotion.breaks
    # A rollback returns only to a version that someone has already chosen to serve.
    is_unfit = promotion.cards[version].is_unfit and not promotion.is_rollback
    forcing = Option("force", True)
    if is_unfit and not force:
        why = f"Version {version} was not promoted, because {'; '.join([UNFIT, *breaks])}"
        raise UserError(why, ": read its report, and add ", forcing, " to serve it all the same.")
    if breaks and not force:
        why = f"With version {version}, callers would get a 422 or a wrong answer, because "
        raise UserError(why, "; ".join(breaks), ": add ", forcing, " once they are ready.")

    require_own("service")
    from pipelines.training.tracking import uninterrupted
    from service.store import champions
    from service.store.database import open_database

    action = "model.rolled_back" if promotion.is_rollback else "model.promoted"
    detail = f"version {version}, after {promotion.previous or 'none'}"
    if breaks or is_unfit:
        detail += ", forced"
    if is_unfit:
        detail += ", against its verdict"
    if promotion.notes:
        detail += ", not compared"
    settings = Settings()
    registry = RegistryEditor(settings)
    # Opened first, so that a change that cannot be recorded is not made.
    with (
        open_database(settings) as database,
        champions.turn(database, LOCK_WAIT_SECONDS),
        registry.changing(),
        uninterrupted(),
    ):
        try:
            _require_current(promotion, registry)
            if promotion.is_rollback:
                registry.rollback(name)
            else:
                registry.promote(name, version)
        except UnavailableError as error:
            if promotion.ends_withdrawal or not isinstance(error, UnconfirmedError):
                raise UnavailableError(f"What answers for {name} is unchanged. ", error) from None
            with suppress(UnavailableError):
                _record(database, promotion, "model.unconfirmed", f"{action}: {detail}")
            raise
        try:
            _record(database, promotion, action, detail)
        except UnavailableError as error:
            if promotion.ends_withdrawal:
                doubt = f"{name} may still be withdrawn: see "
                raise UnconfirmedError(doubt, Command("models"), ". ", error) from None
            note = Message("The change was made, but may have left no event. ", error)
            return replace(promotion, notes=[*promotion.notes, note])
    return promotion


def _record(database: "Engine", promotion: Promotion, action: str, detail: str) -> None:
    """For a withdrawn model, this is the write that decides."""
    from service.store import champions
    from service.store.audit import events
    from service.store.database import database_errors

    with database_errors(), database.begin() as connection:
        if promotion.ends_withdrawal:
            champions.end_withdrawal(connection, promotion.model)
        events.record(connection, action, promotion.model, detail)


def _delete_champion(name: str, registry: RegistryEditor, database: "Engine") -> None:
    """For those who read MLflow alone."""
    from pipelines.training.tracking import uninterrupted
    from service.store import champions
    from service.store.database import database_errors

    registry.entry(name)  # writing would create a store where one is missing
    with database_errors(), champions.turn(database, LOCK_WAIT_SECONDS), uninterrupted():
        if name in champions.withdrawn(database):  # it may have been promoted meanwhile
            registry.delete_champion(name)


def _require_current(promotion: Promotion, registry: RegistryEditor) -> None:
    """The plan's checks hold only for the versions that it compared."""
    name = promotion.model
    is_withdrawn = name in registry.withdrawn()
    previous = None if is_withdrawn else registry.champion(registry.entry(name)).version
    if (previous, is_withdrawn) != (promotion.previous, promotion.ends_withdrawal) or (
        promotion.is_rollback and registry.previous_champion(name) != promotion.version
    ):
        fault = f"Someone changed the champion of {name} meanwhile, so nothing was done: see "
        raise UserError(fault, Command("models"), ", and try again.")


def _number(kind: type[float], tag: str | None) -> float | None:
    """Anyone can edit a tag in MLflow's UI."""
    with suppress(ValueError):
        return kind(tag or "")
    return None
