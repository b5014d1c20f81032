"""API keys, which are stored as hashes."""

import re
import secrets
import time
from typing import Any

from filelock import FileLock
from sqlalchemy import Engine, exc, select

from schemas.errors import NotFoundError, UserError
from scoring.storage.atomic import write_private
from scoring.storage.settings import Settings
from service.access.digests import digest_of
from service.runtime.batching import MicroBatcher
from service.runtime.callers import Caller
from service.runtime.pools import Pool
from service.store.audit import events
from service.store.database import database_errors, open_database
from service.store.database.tables import api_keys

PREFIX = "corisk_"
OWN_NAME = "local"
_NAME = re.compile(r"\w[\w .@-]{0,63}")
_IN_USE = api_keys.c.revoked_at.is_(None)


def add(engine: Engine, name: str) -> str:
    """Returns a new key, which cannot be read again."""
    if not _NAME.fullmatch(name):
        raise UserError("Name a key with at most 64 letters, digits, spaces and . _ - @.")
    key = PREFIX + secrets.token_urlsafe(32)
    try:
        with engine.begin() as connection:
            connection.execute(
                api_keys.insert().values(sha256=digest_of(key), name=name, created_at=time.time())
            )
            events.record(connection, "key.added", name, count=1)
    except exc.IntegrityError:
        raise UserError(
            f"There is already a key named {name!r}: choose another name, or revoke it first."
        ) from None
    return key


def revoke(engine: Engine, name: str) -> None:
    """Raises `NotFoundError` unless a key of that name is in use."""
    revocation = api_keys.update().where(api_keys.c.name == name, _IN_USE)
    with engine.begin() as connection:
        if not connection.execute(revocation.values(revoked_at=time.time())).rowcount:
            raise NotFoundError(f"No key named {name!r} is in use: see `corisk keys list`.")
        events.record(connection, "key.revoked", name, count=1)


def listing(engine: Engine) -> list[dict[str, Any]]:
    """Each key's name, and when it was made and revoked."""
    with engine.connect() as connection:
        return [
            {
                "name": row.name,
                "created": events.iso_time(row.created_at),
                "revoked": row.revoked_at and events.iso_time(row.revoked_at),
            }
            for row in connection.execute(api_keys.select().order_by(api_keys.c.created_at))
        ]


def own_key(settings: Settings) -> str:
    """A working key for the home folder's owner: the same one until it is revoked."""
    file = settings.state_dir / "key"
    with open_database(settings) as engine, FileLock(f"{file}.lock", mode=0o600):
        known = callers(engine)
        if file.exists() and digest_of(key := file.read_text().strip()) in known:
            return key
        # The name may be in use by someone else, whose key must go on working.
        name, number = OWN_NAME, 1
        while Caller("key", name) in known.values():
            number += 1
            name = f"{OWN_NAME}-{number}"
        key = add(engine, name)
        write_private(file, f"{key}\n".encode())
        return key


class KeyRing:
    """Keeps the keys in memory, so that a known caller costs no query."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # As `callers` last gave them.
        self.in_use: dict[str, Caller] = {}
        # Readiness rests on these reads, so they wait for no other query.
        self.thread = Pool("The database", 1)
        # Requests with unknown keys share one query at a time.
        self._refreshes: MicroBatcher[None, None] = MicroBatcher(self._read)

    async def refresh(self) -> None:
        """Reads the keys again, or raises `UnavailableError`."""
        await self._refreshes.submit(None)

    async def _read(self, waiting: list[None]) -> list[None]:
        with database_errors():
            self.in_use = await self.thread.run(callers, self._engine)
        return waiting


def callers(engine: Engine) -> dict[str, Caller]:
    """The caller behind each key in use, by the key's hash."""
    with engine.connect() as connection:
        rows = connection.execute(select(api_keys.c.sha256, api_keys.c.name).where(_IN_USE))
        return {digest: Caller("key", name) for digest, name in rows}
