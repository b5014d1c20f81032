"""The versions that the service has served, from which it starts while MLflow is down.

A version is kept under its hash. Small files such as `framingham@champion` and `framingham@3` hold
the version and the hash that the name last stood for.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from schemas.errors import DamagedModelError
from scoring.storage.atomic import write_private
from scoring.storage.files import StoredModel
from scoring.storage.settings import Settings
from service.models.loaded import Loaded, load

_CHAMPION = "@champion"


class ModelCache:
    def __init__(self, settings: Settings) -> None:
        self._folder, self._site_values = settings.state_dir / "models", settings.site_values

    def keep(self, model: Loaded, *, as_champion: bool) -> None:
        """Raises `OSError` or `UserError` when the disk is full."""
        if as_champion:  # first, so that a failure cannot bring an old champion back at a restart
            self.forget_champion(model.name)
        for name, content in model.stored.files().items():
            write_private(self._folder / model.sha256 / name, content)
        for suffix in [f"@{model.version}"] + [_CHAMPION] * as_champion:
            pointer = self._folder / f"{model.name}{suffix}"
            write_private(pointer, f"{model.version} {model.sha256}".encode())

    def forget_champion(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / f"{name}{_CHAMPION}").unlink()

    def champions(self, last_withdrawn: Mapping[str, float]) -> dict[str, Loaded]:
        """Less those that were withdrawn after they were kept, as while the service was down."""
        found = {}
        for pointer in sorted(self._folder.glob(f"*{_CHAMPION}")):
            with suppress(OSError):
                model = self._open(pointer)
                if model and pointer.stat().st_mtime > last_withdrawn.get(model.name, 0):
                    found[model.name] = model
        return found

    def version(self, name: str, version: int) -> Loaded | None:
        return self._open(self._folder / f"{name}@{version}")

    def exact(self, version: int, sha256: str) -> Loaded | None:
        """The version with this hash, whatever the registry now says of its number."""
        with suppress(OSError, ValueError, DamagedModelError):
            stored = StoredModel.read(self._folder / sha256)
            if stored.sha256 == sha256:
                return load(version, stored, self._site_values)
        return None

    def _open(self, pointer: Path) -> Loaded | None:
        with suppress(OSError, ValueError):
            version, sha256 = pointer.read_text().split()
            return self.exact(int(version), sha256)
        return None
