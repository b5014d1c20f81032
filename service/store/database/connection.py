"""Opens the database and brings its tables up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect

from schemas.errors import UnavailableError, UserError
from scoring.storage.database_url import database_url
from scoring.storage.settings import Settings

# Not Alembic's default, which MLflow uses, so that the two can share a database.
VERSION_TABLE = "corisk_version"
REVISION = "0003"
# A statement gives up on a lock before its request gives up on the database.
LOCK_SECONDS = 8
# Nothing may outlast a transaction: PgBouncer gives the next one to another session.
LIMIT_LOCK_WAITS = f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"
_MIGRATION_LOCK = int.from_bytes(b"corisk")
_MIGRATION_SECONDS = 1800


def unavailable(error: Exception) -> UnavailableError:
    """Names only the kind of a driver's error, since its message can quote a row or a password."""
    cause = getattr(error, "orig", error)
    kind = getattr(cause, "sqlite_errorname", type(cause).__name__)
    return UnavailableError(
        f"The database cannot be used ({kind}): check that it is running, that its disk has "
        "room, and that CORISK_DATABASE_URL is right."
    )


@contextmanager
def database_errors() -> Iterator[None]:
    """Turns a driver's errors into `UnavailableError`."""
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        raise unavailable(error) from None


@contextmanager
def open_database(settings: Settings) -> Iterator[Engine]:
    """`connect` for the length of a block, within `database_errors`."""
    engine = connect(settings)
    try:
        with database_errors():
            yield engine
    finally:
        engine.dispose()


def connect(settings: Settings) -> Engine:
    """An engine whose tables are current. Any number of processes may call this at once."""
    with database_errors():
        return _sqlite(file) if (file := sqlite_file(settings)) else _postgresql(_url(settings))


def sqlite_file(settings: Settings) -> Path | None:
    """The database's file, or None if it is PostgreSQL."""
    url = _url(settings)
    return Path(str(url.database)).absolute() if url.drivername == "sqlite" else None


def needs_migrating(file: Path) -> bool:
    """Whether this SQLite database is there, and is another release's. It is left as it is."""
    if not file.is_file():
        return False
    engine = _sqlite_engine(file)
    try:
        with database_errors(), engine.connect() as connection:
            return not _is_current(connection)
    finally:
        engine.dispose()


def _url(settings: Settings) -> URL:
    if settings.database_url:
        return database_url(settings.database_url)
    return URL.create("sqlite", database=str(settings.state_dir / "corisk.db"))


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(url, hide_parameters=True, pool_timeout=LOCK_SECONDS, **options)


def _sqlite(file: Path) -> Engine:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = _sqlite_engine(file)
    with FileLock(f"{file}.lock", mode=0o600):
        # SQLite gives its other files the permissions of this one.
        if not file.exists():
            file.touch(mode=0o600)
        file.chmod(0o600)
        with engine.begin() as connection:
            if not _is_current(connection):
                # The driver would otherwise commit each table alone.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                _migrate(connection)
    return engine


def _sqlite_engine(file: Path) -> Engine:
    return _engine(URL.create("sqlite", database=str(file)), creator=partial(_open_sqlite, file))


def _open_sqlite(file: Path) -> sqlite3.Connection:
    """A file that has gone missing is an error, and is not replaced by an empty one."""
    connection = sqlite3.connect(
        f"{file.as_uri()}?mode=rw",
        LOCK_SECONDS,
        uri=True,
        check_same_thread=False,
        # Each size of commit is a statement of its own, which keeps a copy of its last rows.
        cached_statements=16,
    )
    connection.executescript(
        # With less than FULL, a power cut could lose a prediction that was already answered.
        "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        f"PRAGMA journal_size_limit = {64 * 2**20};"
    )
    return connection


def _postgresql(url: URL) -> Engine:
    unprepared = {"prepare_threshold": None}  # a prepared statement belongs to one session
    try:
        engine = _engine(url, pool_pre_ping=True, connect_args=unprepared)
    except ImportError:
        raise UserError("PostgreSQL needs a driver: run `pip install 'psycopg[binary]'`.") from None
    event.listen(engine, "begin", _limit_lock_waits)
    try:
        with engine.begin() as connection:
            _require_unicode(connection)
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_MIGRATION_SECONDS}s'")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            if not _is_current(connection):
                _migrate(connection)
    except BaseException:
        engine.dispose()
        raise
    return engine


def _limit_lock_waits(connection: Connection) -> None:
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql(LIMIT_LOCK_WAITS)


def _require_unicode(connection: Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    # SQL_ASCII stores whatever bytes it is given.
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise UserError(
            f"The database's encoding is {encoding}, which cannot hold every subject: make one "
            "with `createdb --encoding UTF8 --template template0`, and restore this one into it."
        )


def _is_current(connection: Connection) -> bool:
    return inspect(connection).has_table(VERSION_TABLE) and (
        connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() == REVISION
    )


def _migrate(connection: Connection) -> None:
    # Imported late, since it takes longer than most commands' own work.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", "service.store.database:migrations")
    try:
        command.upgrade(config, REVISION)
    except CommandError:
        raise UserError("A newer corisk has migrated this database: upgrade corisk.") from None
