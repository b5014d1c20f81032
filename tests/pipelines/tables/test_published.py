import hashlib
import importlib.util
import io
import os
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from pipelines.tables import TableUnavailableError, published
from pipelines.tables.published import fetch_published
from schemas.catalogue import load_definition
from schemas.definition import PublishedFile, Source

TABLE = b"age,event\n61,1\n"
PINNED = {"name": "table.csv", "sha256": hashlib.sha256(TABLE).hexdigest()}
AT_UCI = PublishedFile(**PINNED, uci_archive="heart+table.zip")
IN_WHEEL = PublishedFile(**PINNED, wheel="hearttable==1.0", member="hearttable/table.csv")


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def mirror(tmp_path_factory, monkeypatch):
    """A loopback server that stands in for UCI and for the package index."""
    folder, requests = tmp_path_factory.mktemp("mirror"), []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_NO_CACHE_DIR", "1")
        monkeypatch.setenv("PIP_INDEX_URL", f"{url}/simple")
        yield SimpleNamespace(folder=folder, url=url, requests=requests)
        server.shutdown()
        thread.join()


@pytest.fixture
def fetch(settings, mirror):
    def from_sources(*files, data_dir=None):
        source = Source(files=files)
        definition = load_definition("cleveland", settings.datasets_dir).model_copy(
            update={"source": source}
        )
        here = settings.model_copy(update={"uci_url": mirror.url, "data_dir": data_dir})
        return fetch_published(definition, here)[0]

    return from_sources


def test_a_table_is_downloaded_once_and_then_kept(fetch, mirror, settings):
    (mirror.folder / "heart+table.zip").write_bytes(zipped({"table.csv": TABLE, "other": "x"}))
    assert fetch(AT_UCI).read_bytes() == fetch(AT_UCI).read_bytes() == TABLE
    assert mirror.requests == ["/heart+table.zip"]
    assert [path.name for path in settings.tables_dir.iterdir()] == ["table.csv"]


def test_a_kept_table_that_was_edited_is_downloaded_again(fetch, mirror):
    (mirror.folder / "heart+table.zip").write_bytes(zipped({"table.csv": TABLE}))
    fetch(AT_UCI).write_bytes(TABLE + b"62,0\n")
    assert fetch(AT_UCI).read_bytes() == TABLE


@pytest.mark.parametrize(
    ("served", "cause"),
    [
        (zipped({"table.csv": TABLE.replace(b"61", b"16")}), "pinned hash"),
        (zipped({"other.csv": TABLE}), "does not hold"),
        (zipped({"table.csv": TABLE})[:-30], "does not hold"),
        (b"<html>Sign in to the guest network</html>", "does not hold"),
        (b"x" * 2000, "too large"),
        (None, "status 404"),
    ],
    ids=["edited", "absent", "cut off", "a page", "endless", "moved"],
)
def test_a_wrong_download_is_never_kept(fetch, mirror, settings, monkeypatch, served, cause):
    monkeypatch.setattr(published, "MAX_DOWNLOAD_BYTES", 1000)
    if served:
        (mirror.folder / "heart+table.zip").write_bytes(served)
    with pytest.raises(TableUnavailableError, match=cause) as refusal:
        fetch(AT_UCI)
    message = str(refusal.value)
    assert "https://archive.ics.uci.edu/static/public/heart+table.zip" in message
    assert str(settings.tables_dir / "table.csv") in message
    assert "\n" not in message
    assert not list(settings.tables_dir.glob("*"))


def test_a_wheel_is_the_second_source_and_is_never_installed(fetch, mirror):
    project = mirror.folder / "simple" / "hearttable"
    project.mkdir(parents=True)
    members = {
        "hearttable/table.csv": TABLE,
        "hearttable-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
        "hearttable-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: hearttable\n"
        "Version: 1.0\nRequires-Python: <3\nRequires-Dist: pandas<1\n",
    }
    (project / "hearttable-1.0-py3-none-any.whl").write_bytes(zipped(members))
    assert fetch(AT_UCI, IN_WHEEL).read_bytes() == TABLE
    assert not any("pandas" in request for request in mirror.requests)
    assert importlib.util.find_spec("hearttable") is None


def test_a_source_distribution_is_not_taken_since_building_it_would_run_it(fetch, mirror):
    project = mirror.folder / "simple" / "hearttable"
    project.mkdir(parents=True)
    (project / "hearttable-1.0.zip").write_bytes(zipped({"setup.py": ""}))
    with pytest.raises(TableUnavailableError, match=r"pip could not download hearttable==1\.0"):
        fetch(IN_WHEEL)
    assert mirror.requests == ["/simple/hearttable/"]


def test_with_a_data_folder_nothing_is_downloaded_and_the_hash_still_counts(
    fetch, mirror, tmp_path
):
    (mirror.folder / "heart+table.zip").write_bytes(zipped({"table.csv": TABLE}))
    (tmp_path / "table.csv").write_bytes(TABLE + b"\n")
    with pytest.raises(TableUnavailableError, match=r"not the published file.*CORISK_DATA_DIR"):
        fetch(AT_UCI, data_dir=tmp_path)
    (tmp_path / "table.csv").write_bytes(TABLE)
    assert fetch(AT_UCI, data_dir=tmp_path) == tmp_path / "table.csv"
    assert not mirror.requests
