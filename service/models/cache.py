"""The service's own copies of what it serves, from which it starts while MLflow is down.

A copy is kept under its hash. Small files such as `framingham@champion` and `framingham@3` hold
the version and the hash that the name last stood for.
"""

from contextlib import suppress
from pathlib import Path

from schemas.errors import DamagedModelError
from scoring.storage.files import write_private
from scoring.storage.stored import StoredModel
from service.models.loaded import LoadedModel

_CHAMPION = "@champion"


class ModelCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, model: LoadedModel, *, as_champion: bool) -> None:
        for name, content in model.stored.files().items():
            write_private(self._folder / model.sha256 / name, content)
        for suffix in [f"@{model.version}"] + [_CHAMPION] * as_champion:
            pointer = self._folder / f"{model.name}{suffix}"
            write_private(pointer, f"{model.version} {model.sha256}".encode())

    def forget_champion(self, name: str) -> None:
        (self._folder / f"{name}{_CHAMPION}").unlink(missing_ok=True)

    def champions(self) -> dict[str, LoadedModel]:
        found = map(self._open, sorted(self._folder.glob(f"*{_CHAMPION}")))
        return {model.name: model for model in found if model}

    def version(self, name: str, version: int) -> LoadedModel | None:
        return self._open(self._folder / f"{name}@{version}")

    def _open(self, pointer: Path) -> LoadedModel | None:
        with suppress(OSError, ValueError, DamagedModelError):
            version, sha256 = pointer.read_text().split()
            stored = StoredModel.read(self._folder / sha256)
            if stored.sha256 == sha256:
                return LoadedModel(int(version), stored)
        return None
