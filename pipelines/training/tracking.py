"""Runs in MLflow. They hold settings and aggregates, never a patient's value."""

import json
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from scoring.mlflow_store import artifact_root, mlflow, mlflow_errors
from scoring.storage.registry import Registry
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


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back one Ctrl-C or SIGTERM until the block ends. A second goes through at once.

    MLflow leaves its store locked when it is interrupted in the middle of a write.
    """
    if threading.current_thread() is not threading.main_thread():
        yield  # no other thread gets signals
        return
    held: list[int] = []

    def release() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held.pop())

    def hold(number: int, _: object) -> None:
        if held:
            release()
        held.append(number)

    usual = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        release()


@dataclass
class Run:
    client: mlflow.MlflowClient
    id: str
    _has_ended: bool = False

    @uninterrupted()
    def log(
        self,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float] | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> None:
        """Records settings, figures and tags in one write."""
        entities, now = mlflow.entities, int(1000 * time.time())
        self.client.log_batch(
            self.id,
            [entities.Metric(key, round(x, 5), now, 0) for key, x in (metrics or {}).items()],
            [entities.Param(key, str(value)) for key, value in (params or {}).items()],
            [entities.RunTag(key, str(value)) for key, value in (tags or {}).items()],
        )

    @uninterrupted()
    def log_curve(self, key: str, points: Iterable[tuple[int, float]]) -> None:
        """Records a metric at each of these steps."""
        now = int(1000 * time.time())
        metrics = [mlflow.entities.Metric(key, value, now, step) for step, value in points]
        self.client.log_batch(self.id, metrics)

    @uninterrupted()
    def log_file(self, name: str, content: bytes) -> None:
        """Stores an artifact at the run's root."""
        with TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            self.client.log_artifact(self.id, str(Path(folder, name)))

    @uninterrupted()
    def end(self, *, failed: bool = False) -> None:
        """Only the first call counts."""
        if not self._has_ended:
            self.client.set_terminated(self.id, "FAILED" if failed else "FINISHED")
            self._has_ended = True


@contextmanager
def start_run(
    registry: Registry,
    settings: Settings,
    experiment: str,
    name: str,
    started: float | None = None,
    parent: Run | None = None,
) -> Iterator[Run]:
    """A run that has ended when the block has, however it was left.

    `started` is the Unix time at which the work began, if that was earlier.
    """
    with mlflow_errors(), ExitStack() as stack:
        with uninterrupted():
            client = registry.client
            experiment_id = _experiment_id(client, settings, experiment)
            began = int(1000 * (started or time.time()))
            tags = {"mlflow.parentRunId": parent.id} if parent else None
            run = Run(client, client.create_run(experiment_id, began, tags, name).info.run_id)
            stack.callback(run.end, failed=True)
        yield run
        run.end()


def _experiment_id(client: mlflow.MlflowClient, settings: Settings, name: str) -> str:
    root = artifact_root(settings)
    if (experiment := client.get_experiment_by_name(name)) is None:
        try:
            client.create_experiment(name, root and f"{root}/artifacts/{name}", _EXPERIMENT_TAGS)
        except mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return str(experiment.experiment_id)
