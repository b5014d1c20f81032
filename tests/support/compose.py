"""Runs docker-compose.yml's own commands, environment and health checks, on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import yaml

from benchmarks.testbed.machine import QUICK_PROCESSES, free_port
from benchmarks.testbed.patients import generate, records
from benchmarks.testbed.postgres import postgres_server
from benchmarks.testbed.server import Client, running

FILE = Path(__file__).parents[2] / "docker-compose.yml"
# Each ${NAME:-default} takes its default.
STACK = yaml.safe_load(re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", FILE.read_text()))
SERVICES = STACK["services"]


class Containers:
    """Stands in for compose's network. A subclass says where the commands run."""

    def __init__(self):
        self.mlflow_port, self.port = free_port(), free_port()
        self.changes = {
            "0.0.0.0": "127.0.0.1",
            "--port=5000": f"--port={self.mlflow_port}",
            "8000": str(self.port),
        }

    def inside(self, command, environment):
        """The command and environment of the process that runs these."""
        raise NotImplementedError

    def here(self, text):
        pattern = "|".join(map(re.escape, self.changes))
        return re.sub(pattern, lambda found: self.changes[found[0]], text or "")

    def process(self, service, command=None):
        environment = SERVICES[service].get("environment", {}) | {
            # No table is there, and none is then downloaded.
            "CORISK_DATA_DIR": "/var/lib/mlflow",
            # As its own proxy, MLflow gets each call with the Host header that compose would send.
            "http_proxy": f"http://127.0.0.1:{self.mlflow_port}",
            "no_proxy": "127.0.0.1",
        }
        command = [self.here(word) for word in command or SERVICES[service]["command"]]
        return self.inside(command, {name: self.here(x) for name, x in environment.items()})

    def run(self, service, *command, text=""):
        command, environment = self.process(service, command)
        return subprocess.run(command, env=environment, input=text, capture_output=True, text=True)

    def output(self, service, *command, text=""):
        finished = self.run(service, *command, text=text)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout + finished.stderr

    def start(self, stack, service):
        check = SERVICES[service]["healthcheck"]["test"][1:]
        process = stack.enter_context(running(*self.process(service)))
        process.wait_until(lambda: time.sleep(1) or self.run(service, *check).returncode == 0)


class LocalProcesses(Containers):
    """The volumes are folders."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.changes["/var/lib/"] = f"{folder}/"
        for volume in ("secrets", "mlflow", "corisk"):
            (folder / volume).mkdir()

    def inside(self, command, environment):
        return ["env", f"--chdir={self.folder}/corisk", *command], environment | {
            **QUICK_PROCESSES,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "CORISK_HOME": f"{self.folder}/corisk",
        }


def train_and_serve(containers):
    """From an empty stack to an audited prediction, from an equation and from a site's table."""
    database = SERVICES["postgres"]["environment"]
    drawn = set()
    for _ in range(2):
        containers.output("password")
        drawn.add(containers.output("password", "cat", database["POSTGRES_PASSWORD_FILE"]))
    [password] = drawn
    with ExitStack() as stack, Client() as client:
        postgres = stack.enter_context(postgres_server(database["POSTGRES_USER"], password.strip()))
        postgres.create_database(database["POSTGRES_DB"])
        postgres.client("psql", "--command", STACK["configs"]["mlflow-database"]["content"])
        containers.changes["@postgres/"] = f"@127.0.0.1:{postgres.port}/"
        containers.start(stack, "mlflow")
        draft = "cat > own.csv && corisk init own --data own.csv --target TenYearCHD"
        containers.output("service", "sh", "-c", draft, text=generate(rows=200).to_csv(index=False))
        assert "Registered own version 1 as champion" in containers.output("bootstrap")
        containers.start(stack, "service")

        key = containers.output("service", "corisk", "keys", "add", "first").strip()
        url, headers = f"http://127.0.0.1:{containers.port}/v1", {"Authorization": f"Bearer {key}"}
        example = client.get(f"{url}/models/score2", headers=headers).json()["example"]
        for name, record in (("own", records()[0]), ("score2", example)):
            reply = client.post(f"{url}/models/{name}/predict", json=record, headers=headers).json()
            assert reply["id"] in postgres.client("psql", "-c", "SELECT id FROM predictions")
        api = f"http://127.0.0.1:{containers.mlflow_port}/api/2.0/mlflow/registered-models/search"
        assert client.get(api).status_code == 200
        assert client.get(api, headers={"Host": "other:5000"}).status_code == 403
    assert containers.output("mlflow", "find", "/var/lib/mlflow", "-name", "model.onnx")
    assert "mlruns" not in containers.output("service", "ls", "/var/lib/corisk")
