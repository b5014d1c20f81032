"""Inserts audit rows through the driver, since SQLAlchemy's share would cost more than scoring."""

import time
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import astuple
from sqlalchemy import Engine, PoolProxiedConnection

from schemas.errors import UnavailableError
from service.audit.receipts import Receipt
from service.audit.rows import AuditRow
from service.database import unavailable

ROWS_IN_A_STATEMENT = 250
# The pool tests each connection that it lends. One that was used this recently needs no test.
TRUSTED_SECONDS = 0.1
_COLUMNS = AuditRow.__struct_fields__
_JSON_COLUMNS = ("record", "reply")


class LostCommitError(UnavailableError):
    """The connection broke during a commit, which may or may not have taken place."""


class Inserter:
    """Keeps a connection of its own. It blocks, and is for one thread."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._is_sqlite = engine, engine.dialect.name == "sqlite"
        self._connection: PoolProxiedConnection | None = None
        self._trusted_until = 0.0
        self._mark = "?" if self._is_sqlite else "%s"
        file = engine.url.database
        self._files = [Path(f"{file}{end}") for end in ("", "-wal") if self._is_sqlite]
        self._inodes = self._find_files()

    def commit(
        self, rows: Sequence[AuditRow], receipts: Sequence[Receipt], unwanted: Sequence[str]
    ) -> None:
        """In one transaction, adds rows and receipts, and then deletes the `unwanted` ids."""
        self.require_files()
        try:
            connection, mark = self._connect(), self._mark
            cursor = connection.cursor()
            # In one order everywhere, so that two replicas cannot deadlock.
            for receipt in sorted(receipts):
                names, marks = ", ".join(Receipt._fields), ", ".join([mark] * len(receipt))
                cursor.execute(f"INSERT INTO receipts ({names}) VALUES ({marks})", receipt)
            self._add(cursor, rows)
            if unwanted:
                deletion = f"DELETE FROM predictions WHERE id = {mark}"
                cursor.executemany(deletion, [(identifier,) for identifier in unwanted])
            self._end(connection)
        except BaseException:
            self.close()
            raise
        self.require_files()

    def require_files(self) -> None:
        """SQLite would go on writing to files that have been deleted, and report success."""
        if self._find_files() != self._inodes:
            raise UnavailableError(
                "The database's files were deleted or replaced: restore them and restart corisk."
            )

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _add(self, cursor: Any, rows: Sequence[AuditRow]) -> None:
        if self._is_sqlite:
            # `executemany` would give up the interpreter's lock for each row, and wait for it.
            for first in range(0, len(rows), ROWS_IN_A_STATEMENT):
                part = rows[first : first + ROWS_IN_A_STATEMENT]
                cursor.execute(_insertion(len(part)), [*chain.from_iterable(map(astuple, part))])
        elif rows:
            with cursor.copy(f"COPY predictions ({', '.join(_COLUMNS)}) FROM STDIN BINARY") as copy:
                copy.set_types([_copy_type(name) for name in _COLUMNS])
                for row in rows:
                    copy.write_row(astuple(row))

    def _end(self, connection: PoolProxiedConnection) -> None:
        try:
            connection.commit()
        except self._engine.dialect.loaded_dbapi.OperationalError as error:
            if self._is_sqlite:
                raise
            raise LostCommitError(str(unavailable(error))) from None

    def _connect(self) -> PoolProxiedConnection:
        if self._connection is None or time.monotonic() > self._trusted_until:
            self.close()
            self._connection = self._engine.raw_connection()
        self._trusted_until = time.monotonic() + TRUSTED_SECONDS
        return self._connection

    def _find_files(self) -> list[int]:
        try:
            return [file.stat().st_ino for file in self._files]
        except OSError:
            return []


@cache
def _insertion(rows: int) -> str:
    """JSON is bound as the bytes that were encoded, and stored as text."""
    marks = ", ".join("CAST(? AS TEXT)" if name in _JSON_COLUMNS else "?" for name in _COLUMNS)
    return f"INSERT INTO predictions ({', '.join(_COLUMNS)}) VALUES " + ",".join(
        [f"({marks})"] * rows
    )


def _copy_type(column: str) -> str:
    """In binary form, text is its UTF-8 bytes, so JSON can be sent as it was encoded."""
    numbers = {"created_at": "float8", "probability": "float8", "version": "int4"}
    return "bytea" if column in _JSON_COLUMNS else numbers.get(column, "text")
