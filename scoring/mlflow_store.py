"""MLflow with its outbound traffic off, and a client for corisk's store.

Import `mlflow` from here: it reads these switches once, as it is imported. Child processes
inherit them.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from schemas.errors import UnavailableError
from scoring.storage.embedded import EmbeddedStore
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

__all__ = ["artifact_root", "connect", "mlflow", "mlflow_errors", "tracking_uri"]

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.WARNING)


def tracking_uri(settings: Settings) -> str:
    """MLFLOW_TRACKING_URI, or else the address of the store in the home folder."""
    embedded = URL.create("sqlite", database=str(EmbeddedStore(settings).database))
    return settings.tracking_uri or embedded.render_as_string()


def artifact_root(settings: Settings) -> str | None:
    """Where the embedded store keeps files. A tracking server decides for itself."""
    is_served = tracking_uri(settings).startswith(("http://", "https://"))
    return None if is_served else settings.mlruns_dir.as_uri()


def connect(settings: Settings) -> mlflow.MlflowClient:
    """A client, after creating the embedded store or following it to where it has moved."""
    uri = tracking_uri(settings)
    if artifact_root(settings) is None:
        return mlflow.MlflowClient(uri, uri)
    settings.mlruns_dir.mkdir(parents=True, exist_ok=True)
    # Two processes that create the store's tables at once would corrupt it.
    with FileLock(settings.mlruns_dir / ".lock"):
        client = mlflow.MlflowClient(uri, uri)
        if (embedded := EmbeddedStore(settings)).database.exists():
            embedded.follow_move()
    return client


@contextmanager
def mlflow_errors() -> Iterator[None]:
    """Turns MLflow's errors into ours. Its messages can quote the tracking URI's password."""
    try:
        yield
    except mlflow.MlflowException as error:
        if "out-of-date database schema" in error.message:
            raise UnavailableError(
                "The MLflow store's schema does not match this MLflow: back the store up, "
                "then run `mlflow db upgrade` on it."
            ) from None
        raise UnavailableError(
            f"MLflow did not answer as expected ({error.error_code}): "
            "check MLFLOW_TRACKING_URI and that the server is running."
        ) from None
    except SQLAlchemyError as error:
        raise UnavailableError(
            f"The MLflow store cannot be used ({type(error).__name__}): check its database."
        ) from None
