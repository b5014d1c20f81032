"""A real `corisk serve` process on loopback."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.testbed.machine import eventually, free_port
from service.access.keys import own_key

CORISK = [sys.executable, "-m", "corisk"]
# Seconds, for a service that lives as long as the run: polling many models quickly is costly.
LONG_LIVED_POLL = 1
# A client that is given none loads every certificate, which takes longer than most tests.
_TLS = ssl.create_default_context()


def environment_of(settings, **variables):
    """Keyword names are those of corisk's settings."""
    given = {"home": settings.home, "database_url": settings.database_url, "drain_seconds": "0"}
    given |= variables
    environment = {f"CORISK_{name.upper()}": str(value) for name, value in given.items() if value}
    # This process's import of MLflow has set deadlines that are not the service's.
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("MLFLOW_HTTP_")}
    return inherited | environment | {"MLFLOW_TRACKING_URI": settings.tracking_uri or ""}


def status_of(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=_TLS).status_code


class Process:
    """In a group of its own, which is ended with it. Its output is kept in `log`."""

    def __init__(self, command, environment, folder):
        self._log = Path(folder, "log")
        with self._log.open("a") as log:
            self.popen = subprocess.Popen(
                command, env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return self._log.read_text()

    def events(self, name):
        """The log's lines about this event."""
        return [json.loads(line) for line in self.log.splitlines() if f'"event":"{name}"' in line]

    def wait_until(self, look):
        def looked():
            assert self.popen.poll() is None, self.log
            return look()

        return eventually(looked)

    def stop(self):
        self.popen.terminate()
        try:
            self.popen.wait(60)
        finally:
            self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


@contextmanager
def running(command, environment):
    with TemporaryDirectory() as folder:
        process = Process(command, environment, folder)
        try:
            yield process
        finally:
            process.stop()


class Client(httpx.Client):
    """For loopback. httpx's own five seconds are too few on a busy machine."""

    def __init__(self, **options):
        super().__init__(**{"timeout": 60, "trust_env": False, "verify": _TLS} | options)


class Server(Client):
    """A client that holds a key."""

    def __init__(self, url, key, process, settings):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"})
        self.url, self.key, self.process, self.settings = url, key, process, settings

    def example(self, name="framingham"):
        return self.get(f"/v1/models/{name}").raise_for_status().json()["example"]

    def predict(self, record, name="framingham", **query):
        return self.post(f"/v1/models/{name}/predict", json=record, params=query)

    def wait_until_ready(self):
        """On a busy machine a service is live before its models are loaded, in any worker."""
        url = f"{self.url}/health/ready"
        self.process.wait_until(lambda: all(status_of(url) == 200 for _ in range(8)))

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.base_url.port), 60)

    def head_of(self, path, length, key=None, more=""):
        """The start of a POST, for a socket. Each line of `more` must end in CRLF."""
        lines = f"POST {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key or self.key}\r\n"
        return f"{lines}Content-Length: {length}\r\n{more}\r\n".encode()

    def metric(self, name):
        """The sum of the series whose names and labels start so."""
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))

    def versions(self):
        return {m["name"]: m["version"] for m in self.get("/v1/models").json()["models"]}


@contextmanager
def serving(settings, workers=1, shell="", port=None, **variables):
    """`shell` is run first in the server's own process, to set a limit or redirect its output."""
    variables.setdefault("poll_seconds", 0.2)
    port, key = port or free_port(), own_key(settings)
    command = [*CORISK, "serve", f"--port={port}", f"--workers={workers}"]
    command = ["sh", "-c", f'{shell}\nexec "$@"', "sh", *command]
    url = f"http://127.0.0.1:{port}"
    with running(command, environment_of(settings, **variables)) as process:
        process.wait_until(lambda: status_of(f"{url}/health/live"))
        with Server(url, key, process, settings) as server:
            yield server


@contextmanager
def mlflow_server(settings, port):
    command = [sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{settings.mlruns_dir}/mlflow.db"]
    command += [f"--artifacts-destination={settings.home}/artifacts"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    with running(command, environment_of(settings) | quiet) as process:
        process.wait_until(lambda: status_of(f"http://127.0.0.1:{port}/health"))
        yield process
