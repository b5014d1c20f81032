"""A real service while its database fills, locks, freezes, refuses a row or disappears."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, text

from benchmarks.testbed.charts import bundle, usual_chart
from benchmarks.testbed.commands import corisk
from benchmarks.testbed.machine import eventually
from benchmarks.testbed.patients import records
from benchmarks.testbed.server import serving
from benchmarks.testbed.versions import register, stored_model
from service.access import accounts
from service.prediction.predictor import SHORT_COMMIT_ROWS
from service.store import audit
from service.store.database import open_database
from service.store.database.connection import VERSION_TABLE
from service.store.database.tables import metadata
from tests.support.browser import PASSWORD

PATIENT = records()[0]
BATCH = "/v1/models/framingham/predict/batch"
# Ten seconds, with room for a busy machine. Two waits in a row would take over 15.
ONE_WAIT = 12


@pytest.fixture
def _trained(settings):
    register(settings, stored_model())


def readiness(server):
    return server.get("/health/ready").status_code


def stored_ids(settings):
    with open_database(settings) as database:
        return [record.id for record in audit.search(database)]


def named_as_unanswered(server):
    return {key for line in server.process.events("audit.unanswered") for key in line["ids"]}


def ask_in_turns(pool, server):
    """Requests of each kind, which queue behind each other. Each says if it came in time."""

    def ask(path, body, headers):
        reply = server.post(path, json=body, headers=headers)
        return reply.status_code, reply.elapsed.total_seconds() < ONE_WAIT

    asked = []
    for turn in range(3):
        key = {"Idempotency-Key": str(turn)}
        asked += [
            pool.submit(ask, BATCH.removesuffix("/batch"), PATIENT, key if turn else {}),
            pool.submit(ask, BATCH, {"records": [PATIENT] * (2 if turn else 300)}, {}),
            pool.submit(ask, BATCH, {"records": [PATIENT] * (SHORT_COMMIT_ROWS + 1)}, {}),
        ]
        time.sleep(0.5)
    return asked


def assert_logged_once(server, cause):
    server.process.wait_until(lambda: server.process.events("audit log unavailable"))
    assert (
        sum(cause in line["cause"] for line in server.process.events("audit log unavailable")) == 1
    )


@pytest.mark.usefixtures("_trained")
def test_a_full_disk_and_then_deleted_files_are_not_ready(settings):
    with serving(settings, log_level="warning") as server:
        process, given = psutil.Process(server.process.popen.pid), []
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (2**20, unlimited[1]))
        while (reply := server.predict(PATIENT)).status_code == 200:
            given.append(reply.json()["id"])
            assert len(given) < 1000, "more were answered than a megabyte can have stored"
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert server.post(BATCH, json={"records": [PATIENT] * 300}).status_code == 503
        failures = 'corisk_failures_total{part="audit log"}'
        eventually(lambda: server.metric(failures) >= 3)
        assert readiness(server) == 503
        assert_logged_once(server, "SQLITE_IOERR")

        process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
        eventually(lambda: readiness(server) == 200)  # with no prediction to show it
        assert stored_ids(settings) == given

        for file in settings.state_dir.glob("corisk.db*"):
            file.unlink()
        assert (server.predict(PATIENT).status_code, readiness(server)) == (503, 503)
        server.process.wait_until(lambda: "deleted or replaced" in server.process.log)
        assert not (settings.state_dir / "corisk.db").exists()


@pytest.mark.usefixtures("_trained")
def test_a_read_only_postgresql_is_not_ready(on_postgres, postgres):
    name = on_postgres.database_url.rpartition("/")[2]

    def set_read_only(value):
        postgres.client(
            *("psql", "postgres", "-c"),
            f"ALTER DATABASE {name} SET default_transaction_read_only = {value}",
            "-c",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'",
        )

    with serving(on_postgres) as server:
        set_read_only("on")
        assert (server.predict(PATIENT).status_code, readiness(server)) == (503, 503)
        assert_logged_once(server, "ReadOnlySqlTransaction")
        set_read_only("off")
        eventually(lambda: readiness(server) == 200)
        assert stored_ids(on_postgres) == []


@pytest.mark.usefixtures("_trained")
def test_an_answer_that_a_lock_kept_back_is_not_stored(on_either):
    locking = "LOCK predictions" if on_either.database_url else "BEGIN IMMEDIATE"
    with serving(on_either, poll_seconds=60) as server, open_database(on_either) as database:
        with database.begin() as connection, ThreadPoolExecutor(9) as pool:
            connection.exec_driver_sql(locking)
            asked = ask_in_turns(pool, server)
            eventually(lambda: readiness(server) == 503)
            assert not any(each.done() for each in asked)
            assert [each.result() for each in asked] == [(503, True)] * 9
            assert readiness(server) == 503
        # It stops before its next poll, and takes back the writes that go through now.
        server.process.stop()
        with database.connect() as connection:
            unkeyed = "SELECT id FROM predictions WHERE receipt IS NULL"
            assert connection.exec_driver_sql(unkeyed).all() == []
        assert set(stored_ids(on_either)) <= named_as_unanswered(server)


@pytest.mark.usefixtures("_trained")
def test_nothing_waits_for_ever_on_a_frozen_postgresql(on_postgres, postgres):
    with serving(on_postgres) as server, serving(on_postgres) as leaving:
        given = server.predict(PATIENT).json()["id"]
        unknown = {"Authorization": "Bearer corisk_unknown"}
        with postgres.frozen(), ThreadPoolExecutor(13) as pool:
            in_turns = ask_in_turns(pool, server)
            asked = (
                pool.submit(leaving.predict, PATIENT),
                pool.submit(server.get, "/v1/models", headers=unknown),
                pool.submit(server.get, f"/v1/predictions/{given}"),
                pool.submit(leaving.get, f"/v1/predictions/{given}"),
            )
            assert [each.result().status_code for each in asked] == [503] * 4
            assert max(each.result().elapsed.total_seconds() for each in asked) < ONE_WAIT
            assert [each.result() for each in in_turns] == [(503, True)] * 9
            assert readiness(server) == 503
            leaving.process.popen.terminate()
            assert leaving.process.popen.wait(60) == 0
            assert len(named_as_unanswered(leaving)) == 1
            assert leaving.process.events("audit.unanswered_not_deleted")
        # The writes that were under way go through now, and must be taken back.
        eventually(lambda: readiness(server) == 200)
        with open_database(on_postgres) as database, database.connect() as connection:
            unkeyed = text("SELECT id FROM predictions WHERE receipt IS NULL")
            named = named_as_unanswered(leaving)
            eventually(lambda: set(connection.scalars(unkeyed)) - named == {given}, 30)


@pytest.mark.usefixtures("_trained")
def test_a_row_that_the_database_refuses_fails_no_other(on_postgres):
    patients = [PATIENT | {"subject": "Łódź-7" if i % 4 else "refused"} for i in range(80)]
    with open_database(on_postgres) as database, database.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE predictions ADD CHECK (subject <> 'refused')")
    with serving(on_postgres) as server, ThreadPoolExecutor(16) as pool:
        statuses = [reply.status_code for reply in pool.map(server.predict, patients)]
        assert statuses == [500, 200, 200, 200] * 20
        assert readiness(server) == 200
        server.process.wait_until(lambda: "CheckViolation" in server.process.log)
        assert "refused" not in server.process.log


def test_a_database_that_cannot_hold_every_subject_is_refused(settings, postgres, monkeypatch):
    options = "--encoding=LATIN1", "--locale=C", "--template=template0"
    monkeypatch.setenv("CORISK_DATABASE_URL", postgres.create_database(None, *options))
    refused = corisk("keys", "list")
    assert (refused.status, "LATIN1" in refused.err) == (2, True)


def test_reports_that_wait_hold_up_no_prediction_and_no_probe(settings, on_postgres):
    register(settings, stored_model("framingham-office"))
    with (
        serving(on_postgres) as server,
        open_database(on_postgres) as database,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as browser,
        ThreadPoolExecutor(7) as pool,
    ):
        link = f"/invitation/{accounts.invite(database, 'ward')}"
        token = re.search(r'csrf_token" value="([^"]+)', browser.get(link).text)[1]
        browser.post(link, data={"csrf_token": token, "password": PASSWORD})
        with database.begin() as connection:
            connection.exec_driver_sql("LOCK outcomes")
            path = "/models/framingham-office/monitoring"
            tabs = [pool.submit(browser.get, path) for _ in range(7)]
            waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
            eventually(lambda: connection.exec_driver_sql(waiting).scalar())
            for _ in range(5):
                chart = bundle(usual_chart())
                assert server.post("/v1/models/framingham-office/fhir", json=chart).is_success
                assert readiness(server) == 200
            assert not any(tab.done() for tab in tabs)
        assert [tab.result().status_code for tab in tabs] == [200] * 7

        with database.begin() as connection:
            connection.exec_driver_sql("LOCK outcomes")
            replies = list(pool.map(browser.get, [path] * 7))
        assert [reply.status_code for reply in replies] == [503] * 7
        assert max(reply.elapsed.total_seconds() for reply in replies) < ONE_WAIT


def test_the_first_revision_migrates_with_its_rows_on_postgresql(on_postgres):
    options = {"version_table": VERSION_TABLE}
    with create_engine(on_postgres.database_url, poolclass=NullPool).begin() as connection:
        config = Config(attributes={"connection": connection, **options})
        config.set_main_option("script_location", "service.store.database:migrations")
        command.upgrade(config, "0001")
        connection.exec_driver_sql(
            "INSERT INTO predictions VALUES ('a', 0, '', '', '', '', '', '', 1, '', 0.5, '', '');"
            "INSERT INTO outcomes VALUES ('a', true, 1)"
        )
    with open_database(on_postgres) as database, database.connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )
        assert connection.exec_driver_sql("SELECT * FROM outcomes").all() == [
            ("a", True, 1, False, None)
        ]
