"""The loaded versions. A request for one of them never waits for the registry."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import Engine

from schemas.card import Card
from schemas.errors import NotFoundError, UnavailableError
from scoring.storage.settings import Settings
from service.models.loaded import LoadedModel
from service.models.watcher import RegistryWatcher

Result = TypeVar("Result")

MOST_PINNED = 16
PINNED_WAIT_SECONDS = 20


class Models:
    def __init__(self, settings: Settings, database: Engine) -> None:
        self._watcher = RegistryWatcher(settings, database)
        # One thread does all the loading, and replaces these dictionaries whole.
        self._thread = ThreadPoolExecutor(1, "registry")
        self.champions = self._watcher.copies.champions()
        self._pinned: dict[tuple[str, int], LoadedModel] = {}

    @property
    def refusals(self) -> dict[str, str]:
        """Why a model's champion is not the version that is served."""
        return {name: why.reason for name, why in self._watcher.refusals.copy().items()}

    async def get(self, name: str, version: int | None = None) -> LoadedModel:
        champion = self.champions.get(name)
        if champion is None:
            raise NotFoundError("No model of that name is served: see GET /v1/models.")
        if version is None or version == champion.version:
            return champion
        if pinned := self._pinned.get((name, version)):
            return pinned
        with suppress(TimeoutError):
            async with asyncio.timeout(PINNED_WAIT_SECONDS):
                return await self._in_thread(lambda: self._pin(name, version))
        raise UnavailableError("That version is not loaded yet: try again shortly.")

    async def challenger(self, name: str) -> LoadedModel | None:
        aliases = await self._in_thread(lambda: self._watcher.registry.aliases())
        version = aliases.get(name, {}).get("challenger")
        return await self.get(name, version) if version else None

    def card_of(self, name: str, version: int) -> Card:
        """It blocks."""
        copy = self._watcher.copies.version(name, version)
        return (copy or self._watcher.registry.fetch(name, version)).card

    async def refresh(self) -> None:
        await self._in_thread(self._refresh)

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _in_thread(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def _refresh(self) -> None:
        before, after = self.champions, self._watcher.champions(self.champions)
        # A caller who pinned the outgoing champion goes on being answered from memory.
        for name, model in before.items():
            if after.get(name) is not model:
                self._remember(model)
        self.champions = after
        is_registered = self._watcher.is_registered
        self._pinned = {key: model for key, model in self._pinned.items() if is_registered(model)}

    def _pin(self, name: str, version: int) -> LoadedModel:
        if pinned := self._pinned.get((name, version)):
            return pinned
        try:
            model = self._watcher.load(name, version)
            self._watcher.copies.keep(model, as_champion=False)
        except UnavailableError:
            if (copy := self._watcher.copies.version(name, version)) is None:
                raise
            model = copy
        self._remember(model)
        return model

    def _remember(self, model: LoadedModel) -> None:
        kept = list(self._pinned.items())[1 - MOST_PINNED :]
        self._pinned = dict(kept) | {(model.name, model.version): model}
