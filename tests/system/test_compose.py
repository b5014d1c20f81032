"""docker-compose.yml's own commands and environment, run as local processes."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.support.commands import corisk
from tests.support.machine import free_port, lacking
from tests.support.patients import generate, records
from tests.support.postgres import postgres_server
from tests.support.server import running

FILE = Path(__file__).parents[2] / "docker-compose.yml"
# Each ${NAME:-default} takes its default.
STACK = yaml.safe_load(re.sub(r"\$\{\w+:-([\w.]*)\}", r"\1", FILE.read_text()))
SERVICES = STACK["services"]


def compose():
    """A Docker client may lack the plugin, and Debian's docker-compose 1 cannot read the file."""
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]):
            answer = subprocess.run([*command, "version"], capture_output=True, check=False)
            if b"Docker Compose" in answer.stdout:
                return command
    return lacking("docker-compose")


def test_compose_accepts_the_file_and_publishes_on_loopback_only():
    command = [*compose(), "--file", FILE, "config"]
    services = yaml.safe_load(subprocess.check_output(command))["services"].values()
    assert [port["host_ip"] for each in services for port in each.get("ports", ())] == [
        "127.0.0.1"
    ] * 2


class Machine:
    """Stands in for the containers: their volumes are folders, and their addresses loopback."""

    def __init__(self, folder):
        self.mlflow_port, self.port = free_port(), free_port()
        self.changes = {
            "/var/lib/": f"{folder}/",
            "0.0.0.0": "127.0.0.1",
            "--port=5000": f"--port={self.mlflow_port}",
            "8000": str(self.port),
        }
        self.folder = folder
        for volume in ("secrets", "mlflow", "corisk"):
            (folder / volume).mkdir()

    def here(self, text):
        return re.sub(
            "|".join(map(re.escape, self.changes)), lambda m: self.changes[m[0]], text or ""
        )

    def environment(self, service):
        # As its own proxy, MLflow gets each call with the Host header that compose would send.
        return {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "PYTHONDONTWRITEBYTECODE": "1",
            "CORISK_HOME": self.here("/var/lib/corisk"),
            "CORISK_DATA_DIR": str(self.folder),
            "http_proxy": f"http://127.0.0.1:{self.mlflow_port}",
            "no_proxy": "127.0.0.1",
        } | {
            name: self.here(value)
            for name, value in SERVICES[service].get("environment", {}).items()
        }

    def run(self, service, command=None):
        command = map(self.here, command or SERVICES[service]["command"])
        options = {"env": self.environment(service), "cwd": self.folder, "text": True}
        return subprocess.run(list(command), capture_output=True, **options)

    def start(self, stack, service):
        command, check = SERVICES[service]["command"], SERVICES[service]["healthcheck"]["test"][1:]
        process = stack.enter_context(
            running([*map(self.here, command)], self.environment(service))
        )
        process.wait_until(lambda: time.sleep(1) or self.run(service, check).returncode == 0)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_stack_trains_and_serves(machine, tmp_path, monkeypatch):
    generate(rows=200).to_csv(tmp_path / "own.csv", index=False)
    monkeypatch.setenv("CORISK_HOME", str(tmp_path / "corisk"))
    corisk("init", "own", "--data", tmp_path / "own.csv", "--target", "TenYearCHD")

    database = SERVICES["postgres"]["environment"]
    password_file = Path(machine.here(database["POSTGRES_PASSWORD_FILE"]))
    drawn = {machine.run("password").check_returncode() or password_file.read_text() for _ in "12"}
    [password] = drawn
    with ExitStack() as stack:
        postgres = stack.enter_context(postgres_server(database["POSTGRES_USER"], password.strip()))
        postgres.create_database(database["POSTGRES_DB"])
        postgres.client("psql", "--command", STACK["configs"]["mlflow-database"]["content"])
        machine.changes["@postgres/"] = f"@127.0.0.1:{postgres.port}/"
        machine.start(stack, "mlflow")
        trained = machine.run("bootstrap")
        assert "Registered own version 1 as champion" in trained.stderr
        assert trained.returncode == 0
        machine.start(stack, "service")

        key = machine.run("service", ["corisk", "keys", "add", "first"]).stdout.strip()
        url, headers = f"http://127.0.0.1:{machine.port}", {"Authorization": f"Bearer {key}"}
        reply = httpx.post(f"{url}/v1/models/own/predict", json=records()[0], headers=headers)
        assert reply.json()["id"] in postgres.client("psql", "-c", "SELECT id FROM predictions")
        api = f"http://127.0.0.1:{machine.mlflow_port}/api/2.0/mlflow/registered-models/search"
        assert httpx.get(api).status_code == 200
        assert httpx.get(api, headers={"Host": "other:5000"}).status_code == 403
    assert next((tmp_path / "mlflow").rglob("model.onnx"))
    assert not (tmp_path / "corisk" / "mlruns").exists()
