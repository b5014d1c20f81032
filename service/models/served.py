"""The loaded versions. A request for one of them never waits for the registry."""

import asyncio
import time
from collections.abc import Callable, Mapping
from threading import Lock
from typing import TypeVar

from sqlalchemy import Engine

from schemas.card import Card
from schemas.errors import NotFoundError, UnavailableError
from schemas.text.messages import for_shell
from scoring.storage.entries import CHALLENGER, CHAMPION, RegisteredModel
from scoring.storage.settings import Settings
from scoring.storage.validations import KeptValidation, validations_of
from scoring.storage.withdrawals import withdrawal_notice
from service.models.loaded import Loaded, LoadedModel, LoadedPathway
from service.models.watcher import RegistryWatcher
from service.runtime.pools import Pool
from service.runtime.waiting import within
from service.store import champions
from service.store.database import database_errors

MOST_PINNED = 16
# A first look at a tracking server includes MLflow's import.
LOOK_SECONDS = 20
# After loading for this long, it looks at the registry again before it loads more.
LOADING_SECONDS = 1

Kind = TypeVar("Kind", LoadedModel, LoadedPathway)


class Models:
    """`champions` holds the version in service of each model, and `pathways` of each pathway."""

    def __init__(self, settings: Settings, database: Engine) -> None:
        self._watcher = RegistryWatcher(settings, database)
        self._database = database
        self._loader = Pool("The registry", 1, LOOK_SECONDS)
        self._reports = Pool("The registry", 2)
        # A thread of its own, so that a withdrawal waits neither for MLflow nor for a load.
        self._withdrawals = Pool("The database", 1)
        # Those threads replace the dictionaries whole, and hold this to change what is served.
        self._changing = Lock()
        self._pinned: dict[tuple[str, int], Loaded] = {}
        self._served: dict[str, Loaded] = {}
        self.champions: dict[str, LoadedModel] = {}
        self.pathways: dict[str, LoadedPathway] = {}
        # Held back until the first look has shown which are current, or that it cannot be known.
        with database_errors():
            self._cached = self._watcher.cache.champions(champions.last_withdrawn(database))
        self._served_before, self._is_starting = set(self._cached), True
        self._withdrawn: frozenset[str] = frozenset()
        self._read_withdrawals()

    @property
    def refusals(self) -> dict[str, str]:
        """Why a champion alias does not name the version served, or a pathway cannot answer."""
        faults = {name: each.fault for name, each in self.pathways.items() if each.fault}
        stopped = {
            name: for_shell(withdrawal_notice(name))
            for name in self._withdrawn
            if name in self.registered and CHAMPION in self.registered[name].aliases
        }
        return {name: why.reason for name, why in self._watcher.refusals.items()} | faults | stopped

    @property
    def answering(self) -> tuple[Loaded, ...]:
        """The pathways that can answer, and then the models."""
        return *(
            each for each in self.pathways.values() if not each.fault
        ), *self.champions.values()

    @property
    def registered(self) -> dict[str, RegisteredModel]:
        """The registry as it stood at the last look."""
        return self._watcher.registered

    def is_pathway(self, name: str) -> bool:
        """Even of one that could not be loaded."""
        entry = self.registered.get(name)
        return name in self.pathways or bool(entry and entry.is_pathway)

    async def get(self, name: str, version: int | None = None) -> LoadedModel:
        """The version in service of a model that is served, or another of its versions."""
        champion = self.champions.get(name)
        if champion is None:
            raise self._absent("model", name)
        if version is None or version == champion.version:
            return champion
        return await self._other_version(LoadedModel, name, version)

    async def pathway(self, name: str, version: int | None = None) -> LoadedPathway:
        """As `get`. Whatever its version, a pathway calls the equations that are in service."""
        champion = self.pathways.get(name)
        if champion is None:
            raise self._absent("pathway", name)
        if version is None or version == champion.version:
            return champion
        return await self._other_version(LoadedPathway, name, version)

    async def challenger(self, name: str) -> LoadedModel | None:
        registered = self.registered.get(name)
        version = registered.aliases.get(CHALLENGER) if registered else None
        return await self.get(name, version) if version else None

    async def that_answered(self, name: str, version: int, sha256: str) -> LoadedModel:
        """The very version behind a stored prediction, even if it has since been withdrawn."""
        return _as(LoadedModel, await self._exact(name, version, sha256))

    async def pathway_that_answered(self, name: str, version: int, sha256: str) -> LoadedPathway:
        """As `that_answered`, for a stored assessment."""
        pathway = _as(LoadedPathway, await self._exact(name, version, sha256))
        return await asyncio.to_thread(pathway.bound_to, self.champions)

    def validations(self, model: LoadedModel) -> list[KeptValidation]:
        """The latest first, as of the last look at the registry."""
        registered = self.registered.get(model.name)
        if registered and self._watcher.is_registered(model):
            return validations_of(registered, model.version)
        return []

    async def validation_report(self, name: str, validation_id: str) -> bytes:
        """Only a run that one of the model's versions names is ever read."""
        if registered := self.registered.get(name):
            for version in registered.versions:
                for each in validations_of(registered, version):
                    if each.id == validation_id:
                        return await self._reports.run(self._watcher.report_of, each)
        raise NotFoundError("That model has no such validation.")

    def card_of(self, name: str, version: int) -> Card:
        """The card of any version. It blocks."""
        return (
            self._watcher.cache.version(name, version) or self._watcher.load(name, version)
        ).card

    async def refresh(self) -> None:
        """Follows the registry, and raises `UnavailableError` if it cannot be used."""
        try:
            while await self._loader.run(self._refresh):
                pass
        finally:
            self._is_starting = False

    async def refresh_withdrawals(self) -> None:
        await self._withdrawals.run(self._read_withdrawals)

    def close(self) -> None:
        for pool in (self._loader, self._reports, self._withdrawals):
            pool.close()

    def _absent(self, kind: str, name: str) -> NotFoundError | UnavailableError:
        if name in self._withdrawn:
            return NotFoundError(f"That {kind} is withdrawn: see GET /v1/{kind}s.")
        if self._is_starting or name in self._cached:
            return UnavailableError("The service is still loading its models: try again shortly.")
        return NotFoundError(f"No {kind} of that name is served: see GET /v1/{kind}s.")

    async def _other_version(self, kind: type[Kind], name: str, version: int) -> Kind:
        model = self._pinned.get((name, version))
        model = model or await asyncio.to_thread(self._pin_cached, name, version)
        return _as(kind, model or await self._fetch(self._pin, name, version))

    async def _exact(self, name: str, version: int, sha256: str) -> Loaded:
        for model in (self._served.get(name), self._pinned.get((name, version))):
            if model and model.sha256 == sha256:
                return model
        model = await asyncio.to_thread(self._watcher.cache.exact, version, sha256)
        model = model or await self._fetch(self._watcher.load, name, version)
        if model.sha256 != sha256:
            raise NotFoundError("The version that gave this result is no longer in the registry.")
        return model

    async def _fetch(self, load: Callable[[str, int], Loaded], name: str, version: int) -> Loaded:
        """A load that outlasts its request goes on, and is kept for the retry."""
        async with within("The registry"):
            return await self._loader.run(load, name, version)

    def _read_withdrawals(self) -> None:
        with database_errors():
            withdrawn = champions.withdrawn(self._database)
        if withdrawn != self._withdrawn:
            self._withdrawn = withdrawn
            self._cached = {k: each for k, each in self._cached.items() if k not in withdrawn}
            self._serve(dict.fromkeys(withdrawn))

    def _refresh(self) -> bool:
        """Returns whether more is left to load."""
        # Read first, since a promotion moves the alias before it ends a withdrawal.
        watcher, withdrawn = self._watcher, self._withdrawn
        try:
            offered = watcher.look([*self._served, *self._cached])
        except Exception:
            self._serve(self._cached)
            self._cached = {}
            raise
        cached, self._cached = self._cached, {}
        lost = (self._served | cached).keys() - offered.keys()
        current = {k: each if watcher.is_current(each) else None for k, each in cached.items()}
        self._serve(current | dict.fromkeys(lost))
        for name in lost:
            watcher.report_loss(name)
        is_unfinished = self._load([each for k, each in offered.items() if k not in withdrawn])
        self._pinned = {
            key: self._bound(model)
            for key, model in self._pinned.items()
            if watcher.is_registered(model)
        }
        for model in () if is_unfinished else self._served.values():
            watcher.record(model)
        return is_unfinished

    def _load(self, offered: list[RegisteredModel]) -> bool:
        """Refused names go last, those with callers first, and equations before pathways."""
        watcher, started = self._watcher, time.monotonic()
        due = [each for each in offered if watcher.retry_at(each) <= started]
        due.sort(
            key=lambda m: (watcher.retry_at(m), m.name not in self._served_before, m.is_pathway)
        )
        has_loaded = False
        for each in due:
            if has_loaded and time.monotonic() > started + LOADING_SECONDS:
                return not watcher.retry_at(each)
            old = self._served.get(each.name)
            new = watcher.champion(each, old, self.champions)
            has_loaded = has_loaded or new is not old or each.name in watcher.refusals
            if new is not old:
                if old:  # a caller who pinned it goes on being answered from memory
                    self._remember(old)
                self._serve({each.name: new})
        return False

    def _serve(self, changes: Mapping[str, Loaded | None]) -> None:
        """None stops a name, at a restart too."""
        with self._changing:
            wanted = {**self._served, **changes}
            versions = {k: v for k, v in sorted(wanted.items()) if v and k not in self._withdrawn}
            self.champions = {k: v for k, v in versions.items() if isinstance(v, LoadedModel)}
            self._served = bound = {name: self._bound(each) for name, each in versions.items()}
            self.pathways = {k: v for k, v in bound.items() if isinstance(v, LoadedPathway)}
            self._served_before |= versions.keys()
        for name in wanted.keys() - versions.keys():
            self._watcher.cache.forget_champion(name)

    def _bound(self, version: Loaded) -> Loaded:
        return version.bound_to(self.champions) if isinstance(version, LoadedPathway) else version

    def _pin_cached(self, name: str, version: int) -> Loaded | None:
        """It needs no registry, unless the last look showed that the number has other files."""
        model = self._pinned.get((name, version)) or self._watcher.cache.version(name, version)
        if model and (self._watcher.is_registered(model) or not self.registered):
            return self._remember(model)
        return None

    def _pin(self, name: str, version: int) -> Loaded:
        pinned = self._pinned.get((name, version))
        return pinned or self._remember(self._watcher.load(name, version))

    def _remember(self, model: Loaded) -> Loaded:
        kept, model = list(self._pinned.items())[1 - MOST_PINNED :], self._bound(model)
        self._pinned = dict(kept) | {(model.name, model.version): model}
        return model


def _as(kind: type[Kind], version: Loaded) -> Kind:
    if not isinstance(version, kind):
        actual = "pathway" if version.card.pathway else "model"
        raise NotFoundError(f"That version is a {actual}: see GET /v1/{actual}s.")
    return version
