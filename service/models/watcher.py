"""Reads the registry, and loads the version in service of each name. Every call blocks."""

import os
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Engine

from schemas.errors import DamagedModelError, NotFoundError, UnavailableError, UserError
from schemas.text.messages import for_shell
from scoring.storage.entries import CHAMPION, RegisteredModel
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from scoring.storage.validations import KeptValidation
from service.models.cache import ModelCache
from service.models.loaded import Loaded, LoadedModel, LoadedPathway, load
from service.runtime import metrics
from service.runtime.logs import log
from service.store import champions
from service.store.audit import events
from service.store.database import database_errors

# A refused version is read again this often, in case its files were restored.
RETRY_SECONDS = 30
REFETCH_SECONDS = 3
# The next look comes within seconds, so a call to MLflow is neither long nor repeated.
_MLFLOW_DEADLINES = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "5", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}


class Refusal(NamedTuple):
    reason: str
    # It stands until then, unless the registry changes first.
    registered: RegisteredModel
    until: float


class RegistryWatcher:
    def __init__(self, settings: Settings, database: Engine) -> None:
        for name, value in _MLFLOW_DEADLINES.items() if settings.tracking_uri else ():
            os.environ.setdefault(name, value)
        self._registry, self._database = Registry(settings), database
        self._settings, self._site_values = settings, settings.site_values
        self.cache = ModelCache(settings)
        # These two are replaced whole, since other threads read them.
        self.registered: dict[str, RegisteredModel] = {}
        self.refusals: dict[str, Refusal] = {}

    def look(self, served: Collection[str]) -> dict[str, RegisteredModel]:
        """Reads the registry, and returns the models that have a champion alias."""
        registered = self._registry.entries()
        if served and not registered and not self._registry.has_held(served):
            raise UnavailableError(
                "The registry is missing or new, so the versions in state/models are served: check "
                "that mlruns/ is mounted, or that MLFLOW_TRACKING_URI is right."
            )
        self.registered = registered
        offered = {name: each for name, each in registered.items() if CHAMPION in each.aliases}
        self.refusals = {name: why for name, why in self.refusals.items() if name in offered}
        return offered

    def is_current(self, model: Loaded) -> bool:
        """Whether, at the last look, it was the champion, with nothing left to check."""
        if not self.is_registered(model) or (registered := self.registered[model.name]).moved_to:
            return False
        return registered.aliases.get(CHAMPION) == model.version

    def retry_at(self, registered: RegisteredModel) -> float:
        """When a refused champion is next tried. Zero for any other."""
        refusal = self.refusals.get(registered.name)
        return refusal.until if refusal and refusal.registered == registered else 0

    def report_loss(self, name: str) -> None:
        """`corisk withdraw` leaves its own event."""
        with suppress(UnavailableError), database_errors():
            if name not in champions.withdrawn(self._database):
                self._report("model.withdrawn", name, "it has no champion")

    def record(self, model: Loaded) -> None:
        """Brings the champion history up to date, unless someone is changing a champion."""
        registered = self.registered[model.name]
        if not registered.is_recorded and model.name not in self.refusals:
            with (
                suppress(UnavailableError, OSError),
                database_errors(),
                champions.turn(self._database, 0),
            ):
                self._registry.record(registered, model.version)

    def is_registered(self, model: Loaded) -> bool:
        """Whether, at the last look, its number still stood for these files."""
        with suppress(KeyError, NotFoundError):
            return self.registered[model.name].sha256(model.version) == model.sha256
        return False

    def load(self, name: str, version: int) -> Loaded:
        """Any registered version, which is then cached."""
        model = self._load(self._registry.entry(name), version)
        self._keep(model, as_champion=False)
        return model

    def report_of(self, validation: KeptValidation) -> bytes:
        return self._registry.run_report(validation.id)

    def champion(
        self, registered: RegisteredModel, old: Loaded | None, equations: Mapping[str, LoadedModel]
    ) -> Loaded | None:
        """What to serve now. The old version is dropped only once the new one has answered."""
        name, refusal = registered.name, self.refusals.get(registered.name)
        new, wait = old, RETRY_SECONDS
        try:
            version, reason = self._registry.champion(registered)
            if version and not (old and old.version == version and self.is_registered(old)):
                found = self._load(registered, version)
                if isinstance(found, LoadedPathway):
                    found = found.bound_to(equations)
                    if found.fault and isinstance(old, LoadedPathway) and not old.fault:
                        raise UnavailableError(f"Version {version} is refused. {found.fault}")
                new = found
                self._keep(new, as_champion=True)
                self._report("model.served", name, f"version {version}, {new.sha256}")
            if reason and registered.is_pathway:  # its equations can change while it does not
                wait = REFETCH_SECONDS
        except (DamagedModelError, NotFoundError) as error:
            reason = for_shell(error)
        except UnavailableError as error:  # it must not hold up the other models
            reason, wait = for_shell(error), REFETCH_SECONDS
        self.refusals = {other: why for other, why in self.refusals.items() if other != name}
        if reason:
            until = time.monotonic() + wait
            self.refusals = self.refusals | {name: Refusal(reason, registered, until)}
            if not refusal or refusal.reason != reason:
                metrics.failures.labels("model").inc()
                self._report("model.refused", name, reason)
        return new

    def _load(self, registered: RegisteredModel, version: int) -> Loaded:
        try:
            stored = self._registry.fetch_from(registered, version)
        except UnavailableError:
            if cached := self.cache.exact(version, registered.sha256(version)):
                return cached
            raise
        return load(version, stored, self._site_values)

    def _keep(self, model: Loaded, *, as_champion: bool) -> None:
        try:
            self.cache.keep(model, as_champion=as_champion)
        except (OSError, UserError) as error:
            cause = error.strerror if isinstance(error, OSError) else for_shell(error)
            detail = f"version {model.version} is served from memory only: {cause}"
            log.error("model.not_cached", {"model": model.name, "detail": detail})

    def _report(self, action: str, name: str, detail: str) -> None:
        write = log.error if action == "model.refused" else log.info
        write(action, {"model": name, "detail": detail})
        with suppress(UnavailableError), database_errors():
            events.record_once(self._database, action, name, detail)
