"""Real processes under load, while things change and fail around them."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import msgspec
import psutil
import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.machine import eventually, free_port
from benchmarks.testbed.patients import records
from benchmarks.testbed.server import Client, mlflow_server, serving, status_of
from benchmarks.testbed.versions import probability, register, stored_model
from scoring.storage.changes import RegistryEditor
from service.access import accounts, keys
from service.store import audit
from service.store.database import open_database
from tests.support.browser import PASSWORD
from tests.support.load import under_load

PREDICT = "/v1/models/framingham/predict"


def assert_all_in_the_audit_log(settings, traffic):
    with open_database(settings) as database:
        stored = {record.id: record.result.probability for record in audit.search(database)}
    answered = {reply["id"]: reply["probability"] for _, reply in traffic.answered()}
    assert len(answered) == len(traffic.answered()) >= 20
    assert answered.items() <= stored.items()


def test_fifty_promotions_under_load_with_two_workers(settings):
    models = {register(settings, each): each for each in (stored_model(), stored_model(seed=1))}
    registry = RegistryEditor(settings)

    def is_ready_and_serving(version):
        assert server.get("/health/ready").status_code == 200
        return {reply["version"] for _, reply in traffic.answered(-4)} == {version}

    with serving(settings, workers=2, poll_seconds=0.05) as server:
        server.headers["Connection"] = "close"  # so that calls spread over the workers
        with under_load(server) as traffic:
            for version in [2, 1] * 25:
                registry.promote("framingham", version)
                eventually(lambda v=version: is_ready_and_serving(v))
        assert set(traffic.statuses()) == {200}
        for record, reply in traffic.answered():
            expected = probability(models[reply["version"]], record)
            assert reply["probability"] == pytest.approx(expected, abs=1e-12)

        eventually(lambda: server.process.log.count('"model.served"') >= 52)
        assert [server.predict({}).status_code for _ in range(7)] == [422] * 7
        counted = (
            r'corisk_requests_total\{route="/v1/models/\{name\}/predict",status="(\d+)"\} (\d+)'
        )
        totals = {("200", str(len(traffic))), ("422", "7")}
        eventually(lambda: set(re.findall(counted, server.get("/metrics").text)) == totals)
        assert all(
            set(re.findall(counted, server.get("/metrics").text)) == totals for _ in range(8)
        )


def test_a_killed_supervisor_leaves_no_worker_behind(settings):
    register(settings, stored_model())
    with serving(settings, workers=2) as server:
        padded = b'{"records": []}' + b" " * 2**21  # so that a worker starts a child of its own
        assert server.post(f"{PREDICT}/batch", content=padded).status_code == 200
        family = psutil.Process(server.process.popen.pid).children(recursive=True)
        assert len(family) >= 3
        server.process.popen.kill()
        eventually(lambda: all(map(has_ended, family)))
        assert status_of(f"{server.url}/health/live") is None


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_log_that_nobody_reads_stops_nothing(settings, tmp_path):
    register(settings, stored_model())
    os.mkfifo(pipe := tmp_path / "pipe")
    with serving(settings, shell=f"exec 2<>{pipe}") as server:
        # Together, their lines are twice what a pipe holds.
        server.headers["X-Request-ID"] = "x" * 200
        assert {server.predict({}).status_code for _ in range(350)} == {422}
        assert server.predict(records()[0]).status_code == 200
        server.process.popen.terminate()
        assert server.process.popen.wait(60) == 0


def test_every_acknowledged_prediction_survives_a_kill(on_either):
    settings = on_either
    register(settings, stored_model())
    with serving(settings) as server, under_load(server) as traffic:
        traffic.wait_for(count=200)
        server.process.kill()
        traffic.wait_for(status=None)
    assert_all_in_the_audit_log(settings, traffic)


def test_sigterm_finishes_the_request_in_flight(settings):
    register(settings, stored_model())
    body = msgspec.json.encode(records()[0])
    with serving(settings) as server:
        expecting = "Expect: 100-continue\r\n"
        with server.connect() as connection:
            connection.sendall(server.head_of(PREDICT, len(body), more=expecting))
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            server.process.popen.terminate()
            eventually(lambda: status_of(f"{server.url}/health/live") is None)
            connection.sendall(body)
            assert b'"probability"' in connection.makefile("rb").read()
        assert server.process.popen.wait(60) == 0


def test_mlflow_and_then_the_database_stop_and_come_back(settings, on_postgres, postgres):
    port = free_port()
    remote = on_postgres.model_copy(update={"tracking_uri": f"http://127.0.0.1:{port}"})
    with mlflow_server(settings, port) as mlflow:
        for seed in (0, 1):
            register(remote, stored_model(seed=seed))
        with serving(remote) as server, under_load(server) as traffic:
            # A first download can outlast a request, and is then kept for the retry.
            eventually(lambda: server.predict(records()[0], version=2).status_code != 503)
            assert server.predict(records()[0], version=2).json()["version"] == 2
            os.killpg(mlflow.popen.pid, signal.SIGSTOP)  # a registry that hangs, then dies
            traffic.wait_for(count=200)
            with traffic.eased():
                eventually(lambda: not server.get("/health/ready").json()["registry"], 60)
            traffic.wait_for()
        assert server.process.popen.returncode == 0  # it stopped while the registry still hung
        mlflow.kill()
    assert set(traffic.statuses()) == {200}

    with serving(remote) as server, under_load(server) as traffic:
        traffic.wait_for()
        assert server.predict(records()[0], version=2).json()["version"] == 2
        with ExitStack() as stack:
            with traffic.eased():
                stack.enter_context(mlflow_server(settings, port))
            RegistryEditor(remote).promote("framingham", 2)
            eventually(lambda: server.versions() == {"framingham": 2})
        assert set(traffic.statuses()) == {200}

        postgres.stop()
        try:
            traffic.wait_for(status=503)
            eventually(lambda: server.get("/health/ready").status_code == 503)
            assert server.get("/health/live").status_code == 200
        finally:
            postgres.start()
        traffic.wait_for()
        eventually(lambda: server.get("/health/ready").status_code == 200)
        assert postgres.password not in server.process.log
    assert set(traffic.statuses()) == {200, 503}
    assert_all_in_the_audit_log(remote, traffic)


def test_two_replicas_share_one_postgresql(settings, on_postgres, tmp_path, monkeypatch):
    register(settings, stored_model())
    store = f"sqlite:///{settings.mlruns_dir}/mlflow.db"
    one = on_postgres
    two = one.model_copy(update={"home": tmp_path / "second", "tracking_uri": store})
    with serving(one) as first, serving(two) as second, open_database(one) as database:
        second.headers["Authorization"] = first.headers["Authorization"]
        with under_load(first, second) as traffic:
            traffic.wait_for(count=100)
        assert set(traffic.statuses()) == {200}
        assert_all_in_the_audit_log(one, traffic)
        path = f"/v1/predictions/{first.predict(records()[0]).json()['id']}"
        assert second.post(f"{path}/outcome", json={"outcome": True}).status_code == 200
        assert first.get(path).json()["outcome"] is True

        with Client() as browser:
            link = f"/invitation/{accounts.invite(database, 'ward')}"
            token = re.search(r'csrf_token" value="([^"]+)', browser.get(first.url + link).text)[1]
            browser.post(second.url + link, data={"csrf_token": token, "password": PASSWORD})
            for page in ("/results", "/models/framingham/monitoring"):
                assert browser.get(first.url + page).status_code == 200

        with ThreadPoolExecutor(8) as pool:
            retry = {"json": records()[1], "headers": {"Idempotency-Key": "order 7"}}
            replies = list(pool.map(lambda s: s.post(PREDICT, **retry), [first, second] * 4))
        assert len({reply.raise_for_status().content for reply in replies}) == 1

        keys.revoke(database, "local")
        eventually(lambda: {s.get("/v1/models").status_code for s in (first, second)} == {401})
    monkeypatch.setenv("CORISK_DATABASE_URL", one.database_url)
    assert corisk("audit", "prune", "--older-than", 1).status == 0
    assert corisk("monitor", "framingham", "--json").json["predictions"] == len(traffic) + 2
