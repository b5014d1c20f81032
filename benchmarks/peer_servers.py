"""Other model servers, each with one worker, no access log and no telemetry, on loopback."""

import json
import os
import subprocess
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import joblib
import numpy as np

from benchmarks.environments import REQUIREMENTS, peer_python
from benchmarks.load import CONNECTIONS, SERVER_CORE, family_of, on_core
from tests.support.machine import eventually, free_port


class Peer(NamedTuple):
    environment: str
    # From the working folder and a port to a shell command.
    command: Callable[[Path, int], str]
    path: str
    body: Callable[[dict], dict]
    probability: Callable[[dict], float]


def _mlserver(folder, port):
    """With no worker pool and no metrics, which on one core is its fastest."""
    server = {"host": "127.0.0.1", "http_port": port, "debug": False, "parallel_workers": 0}
    server |= {"grpc_port": free_port(), "metrics_endpoint": None}
    model = {"name": "risk", "implementation": "mlserver_sklearn.SKLearnModel"}
    model |= {"max_batch_size": CONNECTIONS, "max_batch_time": 0.005}
    (folder / "settings.json").write_text(json.dumps(server))
    (folder / "model-settings.json").write_text(json.dumps(model))
    return "mlserver start ."


def _tensor(record):
    row = {"name": "row", "shape": [1, len(record)], "datatype": "FP64", "data": [*record.values()]}
    return {"inputs": [row], "outputs": [{"name": "predict_proba"}]}


def _fastapi(explain):
    return Peer(
        "fastapi",
        lambda _, port: f"uvicorn fastapi_app:app --port {port} --no-access-log",
        f"/predict?explain={explain}",
        lambda record: record,
        lambda reply: reply["probability"],
    )


MODEL_SERVERS = {
    "mlflow models serve": Peer(
        "mlflow",
        lambda _, port: (
            f"python -m mlflow_save && mlflow models serve -m model -p {port} "
            "--env-manager local --workers 1"
        ),
        "/invocations",
        lambda record: {"inputs": [[*record.values()]]},
        lambda reply: reply["predictions"][0][1],
    ),
    "BentoML, batching": Peer(
        "bentoml",
        lambda _, port: f"bentoml serve bentoml_app:Risk --host 127.0.0.1 --port {port}",
        "/predict",
        lambda record: {"rows": [[*record.values()]]},
        lambda reply: reply[0][1],
    ),
    "MLServer, batching": Peer(
        "mlserver",
        _mlserver,
        "/v2/models/risk/infer",
        _tensor,
        lambda reply: reply["outputs"][0]["data"][1],
    ),
}
FASTAPI, FASTAPI_SHAP = _fastapi("false"), _fastapi("true")


@contextmanager
def serving_peer(peer, model, X, y):
    """Yields its process id and the URL to post to, once it gives the model's own answer there."""
    python, port = peer_python(peer.environment), free_port()
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "table.npz", X=X.to_numpy(float), y=y, names=list(X))
        environment = os.environ | {
            "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(REQUIREMENTS),
            "BENTOML_HOME": name,
            "BENTOML_DO_NOT_TRACK": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "UVICORN_ACCESS_LOG": "false",
        }
        with on_core(SERVER_CORE), (folder / "log").open("w") as log:
            process = subprocess.Popen(
                ["sh", "-c", f"python -m fit {model} && {peer.command(folder, port)}"],
                cwd=folder,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        url = f"http://127.0.0.1:{port}{peer.path}"

        def answer():
            if process.poll() is not None:
                raise RuntimeError((folder / "log").read_text())
            try:
                return httpx.post(url, json=peer.body(X.iloc[0].to_dict())).raise_for_status()
            except httpx.HTTPError:
                return None

        try:
            given = peer.probability(eventually(answer).json())
            expected = joblib.load(folder / "model.joblib").predict_proba(X.to_numpy()[:1])[0, 1]
            np.testing.assert_allclose(given, expected)
            yield process.pid, url
        finally:
            for member in family_of(process.pid) if process.poll() is None else ():
                member.kill()
            process.wait()
