"""Keeps every test away from the user's own storage settings."""

import os
from pathlib import Path

import pytest

# Read before the settings are cleared: these are the only outside files that tests use.
PUBLIC_TABLES = Path(
    os.environ.get("CORISK_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data"
).resolve()
# Nothing listens on loopback's discard port, so a download that no test set up fails at once.
NO_MIRROR = "http://127.0.0.1:9"


@pytest.fixture(scope="session", autouse=True)
def _own_storage(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CORISK_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_")):
                patch.delenv(name)
        patch.setenv("CORISK_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("CORISK_UCI_URL", NO_MIRROR)
        yield


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """A fresh home folder, which commands and child processes use too."""
    from schemas.settings import Settings

    monkeypatch.setenv("CORISK_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return Settings()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables."""
    if not PUBLIC_TABLES.is_dir():
        pytest.skip("needs the public tables: set CORISK_DATA_DIR")
    return PUBLIC_TABLES
