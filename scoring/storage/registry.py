"""Model versions and their aliases, kept in MLflow's registry."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy.exc import SQLAlchemyError

from schemas.errors import DamagedModelError, NotFoundError, UnavailableError
from scoring.mlflow_store import connect, mlflow, tracking_uri
from scoring.storage.changes import changes_of_meaning
from scoring.storage.settings import Settings
from scoring.storage.stored import StoredModel

CHAMPION = "champion"
CHALLENGER = "challenger"

_FOLDER = "corisk"
_CHAMPION_HISTORY = "champions"
# corisk itself is left out: the name on a public index could be anyone's.
_REQUIREMENTS = ["mlflow", "onnxruntime", "pandas", "pydantic"]


class RegisteredModel(NamedTuple):
    """One registered model."""

    aliases: dict[str, int]
    # The versions that corisk itself made champion, oldest first. An alias can also move in the UI.
    champion_history: list[int]

    @property
    def approved(self) -> int | None:
        """The last champion whose units, codes and outcome a person has agreed to."""
        return self.champion_history[-1] if self.champion_history else None

    @property
    def has_had_a_champion(self) -> bool:
        return CHAMPION in self.aliases or bool(self.champion_history)


@contextmanager
def registry_errors(absent: str = "") -> Iterator[None]:
    """Turns MLflow's errors into ours. Its messages can quote the tracking URI's password."""
    try:
        yield
    except mlflow.MlflowException as error:
        if absent and error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise NotFoundError(absent) from None
        if "out-of-date database schema" in error.message:
            raise UnavailableError(
                "The MLflow store's schema does not match this MLflow: back the store up, "
                "then run `mlflow db upgrade` on it."
            ) from None
        raise UnavailableError(
            f"MLflow did not answer as expected ({error.error_code}): "
            "check MLFLOW_TRACKING_URI and that the server is running."
        ) from None
    except (SQLAlchemyError, sqlite3.Error) as error:
        raise UnavailableError(
            f"The MLflow store cannot be used ({type(error).__name__}): check its database."
        ) from None


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._uri = tracking_uri(settings)
        with registry_errors():
            self.client = connect(settings)

    def entries(self) -> dict[str, RegisteredModel]:
        with registry_errors():
            page = self.client.search_registered_models(max_results=1000)
            models = list(page)
            while page.token:
                page = self.client.search_registered_models(max_results=1000, page_token=page.token)
                models += page
        return {
            model.name: RegisteredModel(
                {alias: int(version) for alias, version in model.aliases.items()},
                [int(v) for v in model.tags.get(_CHAMPION_HISTORY, "").split() if v.isdecimal()],
            )
            for model in models
        }

    def entry(self, name: str) -> RegisteredModel:
        if entry := self.entries().get(name):
            return entry
        raise NotFoundError(f"There is no model {name!r}: see `corisk models`.")

    def aliases(self) -> dict[str, dict[str, int]]:
        return {name: entry.aliases for name, entry in self.entries().items()}

    def resolve(self, name: str, alias: str = CHAMPION) -> int:
        version = self.aliases().get(name, {}).get(alias)
        if version is None:
            raise NotFoundError(
                f"{name!r} has no {alias}: run `corisk train` on it, or see `corisk models`."
            )
        return version

    def in_service(self, name: str) -> int:
        """The champion, or the approved version while services refuse an alias moved in the UI."""
        champion, approved = self.resolve(name), self.entry(name).approved
        if approved is None or approved == champion:
            return champion
        try:
            moved_to = self.fetch(name, champion).card
        except DamagedModelError:
            return approved
        with suppress(DamagedModelError, NotFoundError):
            if changes_of_meaning(self.fetch(name, approved).card, moved_to):
                return approved
        return champion

    def versions(self, name: str) -> dict[int, dict[str, str]]:
        """Each version's tags, oldest first. `name` is one that `aliases` gave."""
        with registry_errors():
            found = self.client.search_model_versions(f"name = {json.dumps(name)}")
        return dict(sorted((int(version.version), version.tags) for version in found))

    def fingerprint(self, name: str, version: int) -> str:
        """The hash noted at registration. A restored registry can reuse a version's number."""
        with registry_errors(_no_version(name, version)):
            tags = self.client.get_model_version(name, str(version)).tags
        return str(tags.get("sha256", ""))

    def fetch(self, name: str, version: int) -> StoredModel:
        fingerprint = self.fingerprint(name, version)
        refused = f"{name} version {version} is refused."
        if not fingerprint:
            raise DamagedModelError(f"{refused} corisk did not register it.")
        with TemporaryDirectory() as folder, registry_errors():
            root = self.client.get_model_version_download_uri(name, str(version))
            location = f"{root}/data/{_FOLDER}"
            if mlflow.artifacts.list_artifacts(location, tracking_uri=self._uri):
                mlflow.artifacts.download_artifacts(
                    location, dst_path=folder, tracking_uri=self._uri
                )
            try:
                stored = StoredModel.read(Path(folder, _FOLDER))
                if stored.card.definition.name != name:
                    raise DamagedModelError("It was trained for another dataset.")
                if stored.sha256 != fingerprint:
                    raise DamagedModelError("Its card is not the registered one: restore it.")
            except DamagedModelError as error:
                raise DamagedModelError(f"{refused} {error}") from None
        return stored

    def register(self, stored: StoredModel, run_id: str) -> tuple[int, str]:
        """Returns the new version and its alias: champion if it is the first, else challenger.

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
            version = int(created.version)
            if self.entry(name).has_had_a_champion or card.keeps_patient_rows:
                self.client.set_registered_model_alias(name, CHALLENGER, str(version))
                return version, CHALLENGER
        self.promote(name, version)
        return version, CHAMPION

    def promote(self, name: str, version: int) -> None:
        """Make a version the champion, and remember the one it replaces."""
        entry = self.entry(name)
        replaced = self.in_service(name) if CHAMPION in entry.aliases else version
        champions = [*entry.champion_history, replaced, version]
        self._set_champion(name, entry, [number for number, _ in groupby(champions)])

    def previous_champion(self, name: str) -> int:
        return self._earlier_champions(name, self.entry(name))[-1]

    def rollback(self, name: str) -> None:
        """Each further rollback goes one champion further back."""
        entry = self.entry(name)
        self._set_champion(name, entry, self._earlier_champions(name, entry))

    def _earlier_champions(self, name: str, entry: RegisteredModel) -> list[int]:
        earlier = list(entry.champion_history)
        while earlier and earlier[-1] == entry.aliases.get(CHAMPION):
            earlier.pop()
        if not earlier:
            raise NotFoundError(f"{name!r} has no earlier champion: use `corisk promote`.")
        return earlier

    def _set_champion(self, name: str, entry: RegisteredModel, champions: list[int]) -> None:
        version = champions[-1]
        with registry_errors(_no_version(name, version)):
            self.client.get_model_version(name, str(version))
            # The tag goes first, so that a service never sees the new champion unapproved.
            history = " ".join(map(str, champions[-100:]))
            self.client.set_registered_model_tag(name, _CHAMPION_HISTORY, history)
            self.client.set_registered_model_alias(name, CHAMPION, str(version))
            if entry.aliases.get(CHALLENGER) == version:
                self.client.delete_registered_model_alias(name, CHALLENGER)

    def _ensure_model(self, name: str, description: str) -> None:
        try:
            self.client.create_registered_model(name, description=description)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise


def _no_version(name: str, version: int) -> str:
    return f"{name!r} has no version {version}: see `corisk models`."
