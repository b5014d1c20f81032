"""New versions and changes of champion, each of which one write to the registry decides."""

from collections.abc import Callable
from contextlib import suppress

from schemas.errors import NotFoundError, UnavailableError
from schemas.text.messages import Command
from scoring.storage.entries import (
    CHALLENGER,
    CHAMPION,
    RegisteredModel,
    UnconfirmedError,
    followed_by,
)
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry


class RegistryEditor(Registry):
    """The registry, for those who change what is in it."""

    def register(
        self, stored: StoredModel, run_id: str, report: Callable[[int], bytes] | None = None
    ) -> tuple[int, str]:
        """Returns the new version and its alias: champion if it is the first, else challenger.

        One that keeps patients' rows, or whose verdict is do-not-use, is always a challenger.
        `report` writes the report for a version's number, and replaces the one in `stored`.
        """
        name = stored.card.definition.name
        self.require_fitting_name(stored.card)
        known = self.entries().get(name)
        likely = max(known.versions if known else (), default=0) + 1
        version = self._writer.add_version(stored, run_id, report, likely)
        with self.changing():
            waits = stored.card.keeps_patient_rows or stored.card.is_unfit
            with suppress(UnavailableError):  # training does not need the database
                waits = waits or name in self.withdrawn()
            if waits or self.entry(name).has_had_a_champion:
                self._writer.set_alias(name, CHALLENGER, version)
                return version, CHALLENGER
            self.promote(name, version)
        return version, CHAMPION

    def promote(self, name: str, version: int) -> None:
        """Makes a version the champion, with no check, and remembers the one that it replaces."""
        with self.changing():
            model = self.entry(name)
            model.sha256(version)
            self._change(model, followed_by(self._served(model), version))

    def previous_champion(self, name: str) -> int:
        """The version that `rollback` would return to."""
        return self._rolled_back(self.entry(name))[-1]

    def rollback(self, name: str) -> None:
        """Each further rollback goes one champion further back."""
        with self.changing():
            model = self.entry(name)
            self._change(model, self._rolled_back(model))

    def delete_champion(self, name: str) -> None:
        """The history keeps the version that was in service."""
        with self.changing():
            if (model := self.entries().get(name)) and CHAMPION in model.aliases:
                self.record(model, self.champion(model).version)
                self._writer.delete_alias(name, CHAMPION)

    def _change(self, model: RegisteredModel, history: list[int]) -> None:
        """Makes the last of `history` the champion. Only `UnconfirmedError` leaves a doubt."""
        name, version, writer = model.name, history[-1], self._writer
        is_moving = model.aliases.get(CHAMPION) != version
        if is_moving:  # so that no reader takes the new alias for a move made in MLflow's UI
            writer.set_history(name, model.champion_history, history)
        try:  # this one write decides
            if is_moving:
                writer.set_alias(name, CHAMPION, version)
            else:
                writer.set_history(name, history)
        except UnavailableError:
            if not self._has_become_champion(name, version):
                raise
        with suppress(UnavailableError):
            if is_moving:
                writer.set_history(name, history)
            if model.aliases.get(CHALLENGER) == version:
                writer.delete_alias(name, CHALLENGER)

    def _has_become_champion(self, name: str, version: int) -> bool:
        try:
            model = self.entry(name)
        except UnavailableError:
            raise UnconfirmedError(
                f"MLflow stopped answering, so it is not known whether {name} version {version} "
                "became the champion. Once it is back, see ",
                Command("models"),
                ".",
            ) from None
        return model.aliases.get(CHAMPION) == version and not model.moved_to

    def _served(self, model: RegisteredModel) -> list[int]:
        version, history = self.champion(model).version, model.champion_history
        return followed_by(history, version) if version else history

    def _rolled_back(self, model: RegisteredModel) -> list[int]:
        """An alias that was refused or deleted goes back to the last version in service."""
        alias, earlier = model.aliases.get(CHAMPION), self._served(model)
        while earlier and (earlier[-1] == alias or earlier[-1] not in model.versions):
            earlier.pop()
        if not earlier:
            raise NotFoundError(
                f"{model.name!r} has no earlier champion: use ", Command("promote"), "."
            )
        return earlier
