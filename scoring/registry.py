"""Model versions and their aliases, kept in MLflow's registry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from schemas.errors import DamagedModelError, NotFoundError, UserError
from schemas.settings import Settings
from scoring.mlflow_store import connect, mlflow, tracking_uri
from scoring.stored import StoredModel

CHAMPION = "champion"
CHALLENGER = "challenger"

_FOLDER = "corisk"
_PAST_CHAMPIONS = "past_champions"
# corisk itself is left out: the name on a public index could be anyone's.
_REQUIREMENTS = ["mlflow", "onnxruntime", "pandas", "pydantic"]


class RegistryUnavailableError(UserError):
    pass


@contextmanager
def registry_errors(absent: str = "") -> Iterator[None]:
    """Turns MLflow's errors into ours. Its messages can quote the tracking URI's password."""
    try:
        yield
    except mlflow.MlflowException as error:
        if absent and error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise NotFoundError(absent) from None
        if "out-of-date database schema" in error.message:
            raise RegistryUnavailableError(
                "The MLflow store's schema does not match this MLflow: back the store up, "
                "then run `mlflow db upgrade` on it."
            ) from None
        raise RegistryUnavailableError(
            f"MLflow did not answer as expected ({error.error_code}): "
            "check MLFLOW_TRACKING_URI and that the server is running."
        ) from None


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._uri = tracking_uri(settings)
        with registry_errors():
            self.client = connect(settings)

    def aliases(self) -> dict[str, dict[str, int]]:
        """Every registered model, with the version behind each of its aliases."""
        with registry_errors():
            models = self.client.search_registered_models(max_results=1000)
        return {m.name: {alias: int(v) for alias, v in m.aliases.items()} for m in models}

    def resolve(self, name: str, alias: str = CHAMPION) -> int:
        version = self.aliases().get(name, {}).get(alias)
        if version is None:
            raise NotFoundError(
                f"{name!r} has no {alias}: run `corisk train` on it, or see `corisk models`."
            )
        return version

    def versions(self, name: str) -> dict[int, dict[str, str]]:
        """Each version's tags, oldest first. `name` is one that `aliases` gave."""
        with registry_errors():
            found = self.client.search_model_versions(f"name = {json.dumps(name)}")
        return dict(sorted((int(version.version), version.tags) for version in found))

    def fetch(self, name: str, version: int) -> StoredModel:
        with registry_errors(f"{name!r} has no version {version}: see `corisk models`."):
            location = self.client.get_model_version_download_uri(name, str(version))
        with TemporaryDirectory() as folder, registry_errors():
            files = mlflow.artifacts.list_artifacts(
                f"{location}/data/{_FOLDER}", tracking_uri=self._uri
            )
            if files:
                mlflow.artifacts.download_artifacts(
                    f"{location}/data/{_FOLDER}", dst_path=folder, tracking_uri=self._uri
                )
            try:
                return StoredModel.read(Path(folder, _FOLDER))
            except DamagedModelError as error:
                raise DamagedModelError(f"{name} version {version} is refused. {error}") from None

    def register(self, stored: StoredModel, run_id: str) -> tuple[int, str]:
        """Returns the new version and its alias: champion if there is none, else challenger.

        The files are complete before the version exists, so a killed run leaves no half of one.
        """
        card = stored.card
        name = card.definition.name
        with TemporaryDirectory() as folder, registry_errors():
            stored.write(Path(folder, _FOLDER))
            mlflow.pyfunc.save_model(
                Path(folder, "model"),
                loader_module="corisk.pyfunc",
                data_path=str(Path(folder, _FOLDER)),
                pip_requirements=_REQUIREMENTS,
            )
            self.client.log_artifacts(run_id, str(Path(folder, "model")), "model")
            self._ensure_model(name, card.definition.outcome.label)
            created = self.client.create_model_version(
                name,
                f"{self.client.get_run(run_id).info.artifact_uri}/model",
                run_id,
                tags={
                    "candidate": card.training.candidate["name"],
                    "inputs": str(len(card.inputs)),
                    "auroc": f"{card.evidence.metrics['auroc'].value:.3f}",
                    "sha256": stored.sha256,
                },
                description=f"Inputs: {', '.join(card.features)}"[:4000],
            )
            is_first = CHAMPION not in self.aliases()[name]
            alias = CHAMPION if is_first and not card.keeps_patient_rows else CHALLENGER
            self.client.set_registered_model_alias(name, alias, str(created.version))
        return int(created.version), alias

    def promote(self, name: str, version: int) -> None:
        """Make a version the champion, and remember the one it replaces."""
        self._crown(name, version, self._past_champions(name), remember=True)

    def previous_champion(self, name: str) -> int:
        champion = self.resolve(name)
        earlier = [version for version in self._past_champions(name) if version != champion]
        if not earlier:
            raise NotFoundError(f"{name!r} has no earlier champion: use `corisk promote`.")
        return earlier[-1]

    def rollback(self, name: str) -> int:
        version = self.previous_champion(name)
        past = self._past_champions(name)
        while past.pop() != version:
            pass
        self._crown(name, version, past, remember=False)
        return version

    def _past_champions(self, name: str) -> list[int]:
        with registry_errors(f"There is no model {name!r}: see `corisk models`."):
            tags = self.client.get_registered_model(name).tags
        return list(json.loads(tags.get(_PAST_CHAMPIONS, "[]")))

    def _crown(self, name: str, version: int, past: list[int], *, remember: bool) -> None:
        aliases = self.aliases()[name]
        if remember and aliases.get(CHAMPION, version) != version:
            past = [*past, aliases[CHAMPION]]
        with registry_errors(f"{name!r} has no version {version}: see `corisk models`."):
            self.client.set_registered_model_alias(name, CHAMPION, str(version))
            self.client.set_registered_model_tag(name, _PAST_CHAMPIONS, json.dumps(past[-100:]))
            if aliases.get(CHALLENGER) == version:
                self.client.delete_registered_model_alias(name, CHALLENGER)

    def _ensure_model(self, name: str, description: str) -> None:
        try:
            self.client.create_registered_model(name, description=description)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
