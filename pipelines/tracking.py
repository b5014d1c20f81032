"""Runs in MLflow. They hold settings and aggregates, never a patient's value."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from scoring.mlflow_store import artifact_root, mlflow
from scoring.storage.registry import Registry, registry_errors
from scoring.storage.settings import Settings

_COMPARED = ("log_loss", "auroc", "brier", "calibration_slope", "inputs")
_VIEW = {
    "selectedColumns": [
        *(f"metrics.`{name}`" for name in _COMPARED),
        "params.`selector`",
        "params.`model`",
        "tags.`role`",
    ],
}
_EXPERIMENT_TAGS = {
    # Without this the UI opens an experiment on its pages for language models.
    "mlflow.experimentKind": "custom_model_development",
    # A saved view, since the UI's own shows no metric.
    "mlflow.sharedViewState.candidates": json.dumps(
        {"name": "Compare candidates", "createdAt": 0, "updatedAt": 0, "state": json.dumps(_VIEW)}
    ),
}


@dataclass(frozen=True)
class Run:
    client: mlflow.MlflowClient
    experiment_id: str
    id: str

    def log(
        self,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> None:
        entities, now = mlflow.entities, _milliseconds(time.time())
        self.client.log_batch(
            self.id,
            [entities.Metric(key, round(x, 5), now, 0) for key, x in (metrics or {}).items()],
            [entities.Param(key, str(value)) for key, value in (params or {}).items()],
            [entities.RunTag(key, str(value)) for key, value in (tags or {}).items()],
        )

    def log_curve(self, key: str, points: Iterable[tuple[int, float]]) -> None:
        now = _milliseconds(time.time())
        metrics = [mlflow.entities.Metric(key, value, now, step) for step, value in points]
        self.client.log_batch(self.id, metrics)

    def log_file(self, name: str, content: bytes) -> None:
        with TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            self.client.log_artifact(self.id, str(Path(folder, name)))

    def child(self, name: str) -> "Run":
        tags = {"mlflow.parentRunId": self.id}
        run = self.client.create_run(self.experiment_id, tags=tags, run_name=name)
        return Run(self.client, self.experiment_id, run.info.run_id)

    def end(self, *, failed: bool = False) -> None:
        self.client.set_terminated(self.id, "FAILED" if failed else "FINISHED")


@contextmanager
def start_run(
    registry: Registry, settings: Settings, experiment: str, name: str, started: float | None = None
) -> Iterator[Run]:
    """`started` is the Unix time at which the work began, if that was earlier."""
    client = registry.client
    with registry_errors():
        experiment_id = _experiment_id(client, settings, experiment)
        began = _milliseconds(started or time.time())
        created = client.create_run(experiment_id, began, run_name=name)
        run = Run(client, experiment_id, created.info.run_id)
        try:
            yield run
        except BaseException:
            run.end(failed=True)
            raise
        run.end()


def _experiment_id(client: mlflow.MlflowClient, settings: Settings, name: str) -> str:
    root = artifact_root(settings)
    if client.get_experiment_by_name(name) is None:
        try:
            client.create_experiment(name, root and f"{root}/artifacts/{name}", _EXPERIMENT_TAGS)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
