"""Reads the registry, and decides what may be served. Every call blocks."""

import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Engine

from schemas.errors import DamagedModelError, NotFoundError, UnavailableError
from scoring.storage.changes import changes_of_meaning
from scoring.storage.settings import Settings
from service.audit import events
from service.database import database_errors
from service.models.cache import ModelCache
from service.models.loaded import LoadedModel
from service.observability import metrics
from service.observability.logs import log

if TYPE_CHECKING:
    from scoring.storage.registry import RegisteredModel, Registry

# A refused version is read again this often, in case its files were restored.
RETRY_SECONDS = 30
REFETCH_SECONDS = 3


class Refusal(NamedTuple):
    reason: str
    # The version, its fingerprint and the approved version, when it was refused.
    circumstances: tuple[int, str, int | None]
    until: float


class RegistryWatcher:
    def __init__(self, settings: Settings, database: Engine) -> None:
        self._settings, self._database = settings, database
        self.copies = ModelCache(settings.state_dir / "models")
        self.refusals: dict[str, Refusal] = {}

    @cached_property
    def registry(self) -> "Registry":
        # Imported late: commands that only need keys or accounts should not wait for MLflow.
        from scoring.storage.registry import Registry

        return Registry(self._settings)

    def champions(self, served: dict[str, LoadedModel]) -> dict[str, LoadedModel]:
        """What to serve now. An old version is dropped only once the new one has answered."""
        entries = {n: e for n, e in self.registry.entries().items() if "champion" in e.aliases}
        for name in served.keys() - entries.keys():
            self.copies.forget_champion(name)
            self._report("model.withdrawn", name, "it has no champion")
        self.refusals = {name: why for name, why in self.refusals.items() if name in entries}
        found = (self._champion(name, entry, served.get(name)) for name, entry in entries.items())
        return {model.name: model for model in found if model}

    def is_registered(self, model: LoadedModel) -> bool:
        with suppress(NotFoundError):
            return self.registry.fingerprint(model.name, model.version) == model.sha256
        return False

    def load(self, name: str, version: int) -> LoadedModel:
        return LoadedModel(version, self.registry.fetch(name, version))

    def _champion(
        self, name: str, entry: "RegisteredModel", old: LoadedModel | None
    ) -> LoadedModel | None:
        version = entry.aliases["champion"]
        fingerprint = self.registry.fingerprint(name, version)
        if old and (old.version, old.sha256) == (version, fingerprint):
            self.refusals.pop(name, None)
            return old
        circumstances, refusal = (version, fingerprint, entry.approved), self.refusals.get(name)
        if refusal and refusal.circumstances == circumstances and time.monotonic() < refusal.until:
            return old
        try:
            if old is None and entry.approved and entry.approved != version:
                # A new replica must come to the same decision as those that are running.
                with suppress(DamagedModelError, NotFoundError):
                    old = self._serve(self.load(name, entry.approved))
            new = self.load(name, version)
            if old and version != entry.approved:
                _require_same_meaning(old, new)
        except (DamagedModelError, UnavailableError) as error:
            # Files that cannot be fetched must not hold up the other models.
            wait = RETRY_SECONDS if isinstance(error, DamagedModelError) else REFETCH_SECONDS
            until = time.monotonic() + wait
            self.refusals = self.refusals | {name: Refusal(str(error), circumstances, until)}
            metrics.failures.labels("model").inc()
            self._report("model.refused", name, str(error))
            return old
        self.refusals.pop(name, None)
        return self._serve(new)

    def _serve(self, model: LoadedModel) -> LoadedModel:
        self.copies.keep(model, as_champion=True)
        self._report("model.served", model.name, f"version {model.version}, {model.sha256}")
        return model

    def _report(self, action: str, name: str, detail: str) -> None:
        write = log.error if action == "model.refused" else log.info
        write(action, {"model": name, "detail": detail})
        with suppress(UnavailableError), database_errors():
            events.record_once(self._database, action, name, detail)


def _require_same_meaning(old: LoadedModel, new: LoadedModel) -> None:
    if changes := changes_of_meaning(old.card, new.card):
        raise DamagedModelError(
            f"{new.name} version {new.version} is refused, because {'; '.join(changes)}. Once "
            f"callers are ready, run `corisk promote {new.name} {new.version} --force`."
        )
