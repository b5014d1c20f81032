"""Starts MLflow's own server on corisk's store."""

import os
import sys
from collections.abc import Iterable
from typing import NoReturn
from urllib.parse import urlsplit

from corisk.ports import LOOPBACK
from scoring.storage.settings import Settings


def remote_ui(settings: Settings) -> str | None:
    """The tracking server's address, without any password in it."""
    parts = urlsplit(settings.tracking_uri or "")
    if parts.scheme not in ("http", "https"):
        return None
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def runs_pages(settings: Settings, ui_url: str, names: Iterable[str]) -> dict[str, str]:
    """The address of each model's runs.

    In a fresh browser, MLflow's own list of experiments leads to its view for language models,
    which shows no runs, whatever the address of that list says.
    """
    from scoring.mlflow_store import connect, mlflow_errors

    with mlflow_errors():
        found = filter(None, map(connect(settings).get_experiment_by_name, names))
        page = f"{ui_url}/#/experiments/{{}}/runs?workflowType=machine_learning"
        return {each.name: page.format(each.experiment_id) for each in found}


def become_ui(settings: Settings, port: int) -> NoReturn:
    """Replaces this process with MLflow's server."""
    from scoring.mlflow_store import artifact_root, connect, mlflow_errors, tracking_uri

    with mlflow_errors():
        connect(settings)  # creates the store, or follows it if it was moved
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(settings),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "PYTHONWARNINGS": "ignore",
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", f"--host={LOOPBACK}"]
    command += [f"--port={port}", "--workers=1", "--uvicorn-opts=--log-level=warning"]
    command += ["--no-serve-artifacts", f"--default-artifact-root={artifact_root(settings)}"]
    os.execve(sys.executable, command, environment)
