"""Stores predictions durably, many to a commit."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import Engine, PoolProxiedConnection
from sqlalchemy.exc import SQLAlchemyError

from schemas.errors import UnavailableError
from service.database.connection import WAIT_SECONDS
from service.database.tables import predictions
from service.prediction.batching import MicroBatcher

Purpose: TypeAlias = Literal["care", "example", "what-if", "other-date"]
# The values of one row of `predictions`, in the table's order.
Row: TypeAlias = tuple[object, ...]
ROWS_IN_A_STATEMENT = 250
TRUSTED_SECONDS = 0.1
_JSON_COLUMNS = ("record", "reply")


class Origin(NamedTuple):
    """Who asked, by which way, and whether about a real patient."""

    caller: str
    request_id: str
    channel: Literal["api", "web", "fhir", "cds"] = "api"
    purpose: Purpose = "care"


def new_ids(count: int) -> list[str]:
    """Version 7 UUIDs in rising order: the time, 38 random bits, and a counter."""
    milliseconds, fraction = divmod(time.time_ns(), 1_000_000)
    clock, chance = f"{milliseconds:012x}", secrets.token_hex(6)
    variant = 8 + secrets.randbits(2)
    start = (
        f"{clock[:8]}-{clock[8:]}-7{fraction * 4096 // 1_000_000:03x}-"
        f"{variant:x}{chance[:3]}-{chance[3:9]}"
    )
    return [f"{start}{number:06x}" for number in range(count)]


class AuditWriter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._commits = MicroBatcher(self._commit)
        # A thread of its own, so that no other work can keep a commit waiting.
        self._thread = ThreadPoolExecutor(1, "trail")
        self._failures = TimeoutError, SQLAlchemyError, engine.dialect.loaded_dbapi.Error
        # JSON is bound as the bytes that were encoded, and stored as text.
        is_sqlite = engine.dialect.name == "sqlite"
        mark, json = ("?", "CAST(? AS TEXT)") if is_sqlite else ("%s", "convert_from(%s, 'UTF8')")
        names = predictions.c.keys()
        self._insert = f"INSERT INTO predictions ({', '.join(names)}) VALUES "
        self._marks = f"({', '.join(json if name in _JSON_COLUMNS else mark for name in names)})"
        self._connection: PoolProxiedConnection | None = None
        self._trusted_until = 0.0

    async def store(self, rows: list[Row]) -> None:
        """Returns once all the rows are on disk."""
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._commits.submit(rows)
        except self._failures:
            raise UnavailableError(
                "The prediction could not be stored in the audit log, so it is not given: "
                "try again shortly."
            ) from None

    def close(self) -> None:
        self._thread.shutdown()
        self._release()

    async def _commit(self, groups: list[list[Row]]) -> list[None]:
        rows = list(chain.from_iterable(groups))
        await asyncio.get_running_loop().run_in_executor(self._thread, self._write, rows)
        return [None] * len(groups)

    def _write(self, rows: list[Row]) -> None:
        # `executemany` would give up the interpreter's lock for each row and wait to get it back,
        # and SQLAlchemy's own handling of a statement costs more than the prediction.
        try:
            connection = self._connect()
            cursor = connection.cursor()
            for first in range(0, len(rows), ROWS_IN_A_STATEMENT):
                part = rows[first : first + ROWS_IN_A_STATEMENT]
                statement = self._insert + ", ".join([self._marks] * len(part))
                cursor.execute(statement, tuple(chain.from_iterable(part)))
            connection.commit()
        except BaseException:
            self._release()
            raise

    def _connect(self) -> PoolProxiedConnection:
        """The pool tests each connection that it lends. One in constant use needs no test."""
        if self._connection is None or time.monotonic() > self._trusted_until:
            self._release()
            self._connection = self._engine.raw_connection()
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS
        return self._connection

    def _release(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()
