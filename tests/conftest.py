"""Keeps every test away from the user's own storage settings."""

import gc
import os
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings as property_settings
from hypothesis.configuration import set_hypothesis_home_dir

from benchmarks.testbed.machine import QUICK_PROCESSES
from benchmarks.testbed.versions import new_home

# Read before the settings are cleared: these are the only outside files that tests use.
PUBLIC_TABLES = Path(
    os.environ.get("CORISK_DATA_DIR") or Path(__file__).parents[2] / "shared" / "data"
).resolve()
# Nothing listens on loopback's discard port, so a download that no test set up fails at once.
NO_MIRROR = "http://127.0.0.1:9"
SHARING_A_SERVICE = "tests/service/web/", "tests/service/"
# So that no worker is left with a long file at the end.
LONGEST_FIRST = (
    "tests/system/",
    "tests/docs/",
    *SHARING_A_SERVICE,
    "tests/corisk/",
    "tests/pipelines/",
)

_scratch = TemporaryDirectory(prefix="pytest-")
set_hypothesis_home_dir(_scratch.name)
property_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
property_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    # In pytest's usual folder, a run that ends would delete the files of any other.
    config.option.basetemp = config.option.basetemp or Path(_scratch.name, "run")
    # A run in the background ignores Ctrl-C, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.update(QUICK_PROCESSES)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A worker takes a whole file, or a whole folder whose files share one service."""
    items.sort(key=lambda item: _place_in(LONGEST_FIRST, item))
    for item in items:
        groups = *SHARING_A_SERVICE, item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(groups[_place_in(SHARING_A_SERVICE, item)]))


def _place_in(folders, item):
    places = (place for place, folder in enumerate(folders) if item.nodeid.startswith(folder))
    return next(places, len(folders))


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk through every library's objects


@pytest.fixture(scope="session", autouse=True)
def _own_storage(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ.keys() - QUICK_PROCESSES.keys():
            if name.startswith(("CORISK_", "MLFLOW_TRACKING_", "MLFLOW_REGISTRY_")):
                patch.delenv(name)
        patch.setenv("CORISK_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("CORISK_UCI_URL", NO_MIRROR)
        # Libraries' and child processes' temporary files go when the run ends, even after a kill.
        temporary = str(tmp_path_factory.mktemp("temporary"))
        patch.setenv("TMPDIR", temporary)
        patch.setattr("tempfile.tempdir", temporary)
        yield


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """A fresh home folder, which commands and child processes use too."""
    monkeypatch.setenv("CORISK_HOME", str(tmp_path / "home"))
    return new_home(tmp_path / "home")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables."""
    if not PUBLIC_TABLES.is_dir():
        pytest.skip("needs the public tables: set CORISK_DATA_DIR")
    return PUBLIC_TABLES
