"""What the database holds for the registry: withdrawals, and whose turn it is to make a change."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, exc, func, select

from scoring.storage.entries import TurnError
from service.store.audit import events
from service.store.database.tables import events as event_rows
from service.store.database.tables import withdrawals

_LOCK = int.from_bytes(b"champion")


@contextmanager
def turn(engine: Engine, seconds: float) -> Iterator[None]:
    """Keeps out every other change of champion, or raises `TurnError` after `seconds`.

    It blocks no write to the database, and ends with the process that holds it.
    """
    if engine.dialect.name == "sqlite":
        try:
            with FileLock(f"{engine.url.database}.champions.lock", seconds, mode=0o600):
                yield
        except Timeout:
            raise TurnError from None
        return
    deadline = time.monotonic() + seconds
    with engine.connect() as connection:
        try:
            # The transaction's lock, since a pooler gives a client no session of its own.
            while not connection.scalar(select(func.pg_try_advisory_xact_lock(_LOCK))):
                if time.monotonic() >= deadline:
                    raise TurnError
                time.sleep(0.1)
            yield
        finally:
            connection.invalidate()  # unlike a rollback, this cannot fail a change that was made


def withdrawn(engine: Engine) -> frozenset[str]:
    with engine.connect() as connection:
        return frozenset(connection.scalars(select(withdrawals.c.model)))


def last_withdrawn(engine: Engine) -> dict[str, float]:
    """When each name was last taken out of service, also if it has been promoted since."""
    latest = select(event_rows.c.target, func.max(event_rows.c.created_at))
    query = latest.where(event_rows.c.action == "model.withdrawn").group_by(event_rows.c.target)
    with engine.connect() as connection:
        return dict(connection.execute(query).all())


def withdraw(engine: Engine, name: str) -> bool:
    """Returns False, and leaves no event, if it was withdrawn already."""
    try:
        with engine.begin() as connection:
            connection.execute(withdrawals.insert().values(model=name))
            events.record(connection, "model.withdrawn", name)
    except exc.IntegrityError:
        return False
    return True


def end_withdrawal(connection: Connection, name: str) -> None:
    connection.execute(withdrawals.delete().where(withdrawals.c.model == name))


def was_served(engine: Engine, name: str) -> bool:
    served = select(event_rows.c.id).filter_by(target=name, action="model.served")
    with engine.connect() as connection:
        return connection.scalar(served.limit(1)) is not None
