"""Opens the database and brings its tables up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, make_url

from schemas.errors import UnavailableError, UserError
from scoring.storage.settings import Settings

# Not Alembic's default, which MLflow uses, so that the two can share a database.
VERSION_TABLE = "corisk_version"
WAIT_SECONDS = 10
_MIGRATION_LOCK = int.from_bytes(b"corisk")


@contextmanager
def database_errors() -> Iterator[None]:
    """Turns a driver's errors into ours. Its messages can quote a row or a password."""
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        kind = getattr(cause, "sqlite_errorname", type(cause).__name__)
        raise UnavailableError(
            f"The database cannot be used ({kind}): check that it is running, that its disk has "
            "room, and that CORISK_DATABASE_URL is right."
        ) from None


@contextmanager
def open_database(settings: Settings) -> Iterator[Engine]:
    engine = connect(settings)
    try:
        with database_errors():
            yield engine
    finally:
        engine.dispose()


def connect(settings: Settings) -> Engine:
    """An engine whose tables are current. Any number of processes may call this at once."""
    url = _url(settings)
    with database_errors():
        return _sqlite(url) if url.get_backend_name() == "sqlite" else _postgresql(url)


def _url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.state_dir / "corisk.db"))
    try:
        url = make_url(settings.database_url)
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    except (exc.ArgumentError, ValueError):
        pass
    raise UserError(
        "Set CORISK_DATABASE_URL to postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE."
    )


def _sqlite(url: URL) -> Engine:
    file = Path(str(url.database))
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": WAIT_SECONDS})
    event.listen(engine, "connect", _configure_sqlite)
    with FileLock(f"{file}.lock", mode=0o600):
        # SQLite gives its other files the permissions of this one.
        if not file.exists():
            file.touch(mode=0o600)
        file.chmod(0o600)
        with engine.begin() as connection:
            # The driver would otherwise commit each table alone.
            connection.exec_driver_sql("BEGIN")
            _migrate(connection)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        # With less than FULL, a power cut could lose a prediction that was already answered.
        "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
    )


def _postgresql(url: URL) -> Engine:
    timeouts = {"connect_timeout": str(WAIT_SECONDS), "tcp_user_timeout": f"{WAIT_SECONDS}000"}
    try:
        engine = create_engine(
            url.set(query=timeouts | dict(url.query)), hide_parameters=True, pool_pre_ping=True
        )
    except ImportError:
        raise UserError("PostgreSQL needs a driver: run `pip install 'psycopg[binary]'`.") from None
    with engine.begin() as connection:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        _migrate(connection)
    return engine


def _migrate(connection: Connection) -> None:
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "service.database:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise UserError("A newer corisk has migrated this database: upgrade corisk.") from None
