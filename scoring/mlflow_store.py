"""MLflow with its outbound traffic off, and the embedded store that survives a move.

Import `mlflow` from here: it reads these switches once, as it is imported. Child processes
inherit them.
"""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL

from scoring.storage.settings import Settings

os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
)
# MLflow's own defaults wait four minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")

import mlflow

__all__ = ["artifact_root", "connect", "mlflow", "tracking_uri"]

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.WARNING)

_LOCATION_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def tracking_uri(settings: Settings) -> str:
    embedded = URL.create("sqlite", database=str(_database(settings)))
    return settings.tracking_uri or embedded.render_as_string()


def artifact_root(settings: Settings) -> str | None:
    """Where the embedded store keeps files. A tracking server decides for itself."""
    is_served = tracking_uri(settings).startswith(("http://", "https://"))
    return None if is_served else settings.mlruns_dir.as_uri()


def connect(settings: Settings) -> mlflow.MlflowClient:
    uri = tracking_uri(settings)
    if artifact_root(settings) is None:
        return mlflow.MlflowClient(uri, uri)
    settings.mlruns_dir.mkdir(parents=True, exist_ok=True)
    # Two processes that create the store's tables at once would corrupt it.
    with FileLock(settings.mlruns_dir / ".lock"):
        client = mlflow.MlflowClient(uri, uri)
        if _database(settings).exists():
            _follow_move(_database(settings), settings.mlruns_dir.as_uri())
    return client


def _database(settings: Settings) -> Path:
    return settings.mlruns_dir / "mlflow.db"


def _follow_move(database: Path, root: str) -> None:
    """MLflow stores absolute locations, and would go on using the old folder without a word."""
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        connection.execute("CREATE TABLE IF NOT EXISTS corisk_root (uri TEXT NOT NULL)")
        recorded = connection.execute("SELECT uri FROM corisk_root").fetchone()
        if recorded == (root,):
            return
        if recorded:
            for table, column in _LOCATION_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"old": f"{recorded[0]}/", "new": f"{root}/"},
                )
        connection.execute("DELETE FROM corisk_root")
        connection.execute("INSERT INTO corisk_root VALUES (?)", (root,))
