"""Stores predictions durably, many to a commit, and knows whether the last write worked."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from operator import attrgetter
from threading import Lock
from typing import TypeAlias

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from schemas.errors import UnavailableError
from schemas.text.messages import for_shell
from service.runtime import metrics
from service.runtime.batching import MicroBatcher
from service.runtime.health import Health
from service.runtime.logs import log
from service.runtime.pools import Pool
from service.runtime.waiting import DeadlineError
from service.store.audit.inserts import Inserter, LostCommitError
from service.store.audit.receipts import Receipt, find
from service.store.audit.rows import AuditRow, new_ids
from service.store.database import database_errors, unavailable

PART = "audit log"
MOST_ROWS_TO_SHARE = 250
_NOT_STORED = "The prediction could not be stored in the audit log, so it is not given."
# A trial write is large enough to fail on a nearly full disk.
_TRIAL_ROWS, _TRIAL_BYTES = 32, 8 * 1024
_CLOSING_SECONDS = 2
_IDS_IN_A_LINE = 80


class RejectedRowError(Exception):
    """The database works, but refuses what one request would store."""


# One request's rows, and its receipt if it has an Idempotency-Key.
Entry: TypeAlias = tuple[list[AuditRow], Receipt | None]
# What holds its reply: its first row, or else the earlier receipt that has its key.
Stored: TypeAlias = AuditRow | Receipt


class AuditWriter:
    """Failures are noted in `health`, under the name `PART`."""

    def __init__(self, engine: Engine, health: Health | None = None) -> None:
        health = health or Health()
        # Batches have a connection of their own, so that single predictions wait neither for their
        # commit on PostgreSQL, nor for the checkpoint after it on SQLite.
        filling = Lock()
        self._small = _Committer(Inserter(engine, filling), engine, health)
        self._large = _Committer(Inserter(engine, filling), engine, health)
        self.groups: MicroBatcher[Entry, Stored] = MicroBatcher(
            self._small.commit, undo=self._small.take_back
        )

    async def store(self, rows: list[AuditRow], receipt: Receipt | None = None) -> Stored:
        """Returns once they are on disk, or are left out since the receipt's key is taken.

        Raises `UnavailableError` or `RejectedRowError`.
        """
        if len(rows) > MOST_ROWS_TO_SHARE:
            return (await self._large.commit([(rows, receipt)]))[0]
        return await self.groups.submit((rows, receipt))

    @property
    def longest_wait(self) -> float:
        """For how many seconds the oldest write has been under way."""
        return max(self._small.thread.longest_wait, self._large.thread.longest_wait)

    async def check(self) -> None:
        """After a failure, tries a write of its own: a service that is not ready gets no others."""
        if self._large.in_doubt:
            await self._large.check()
        await self._small.check()

    async def close(self) -> None:
        """First deletes the rows of answers that were not given, if the database answers."""
        await self.groups.stop()
        await asyncio.gather(self._small.close(), self._large.close())


class _Committer:
    """A thread with its connection."""

    def __init__(self, inserter: Inserter, engine: Engine, health: Health) -> None:
        self._health, self._engine, self._driver = health, engine, engine.dialect.loaded_dbapi
        self._inserter, self.thread = inserter, Pool("The database", 1)
        # Ids of rows whose callers got an error, and that may have been committed all the same.
        self.in_doubt: deque[str] = deque()

    async def commit(self, entries: list[Entry]) -> list[Stored]:
        for rows, receipt in entries:
            if receipt:
                for row in rows:
                    row.receipt = receipt.key_sha256
        try:
            stored, earlier = await self.thread.run(self._write_new, entries)
        except asyncio.CancelledError:
            self.take_back(*entries)
            raise
        except UnavailableError as error:
            if isinstance(error, DeadlineError | LostCommitError):
                self.take_back(*entries)
            self._health.note(PART, error)
            raise UnavailableError(f"{_NOT_STORED} {for_shell(error)}") from None
        if stored:
            self._health.clear(PART)
        for (model, version), count in Counter(map(attrgetter("model", "version"), stored)).items():
            metrics.predictions.labels(model, version).inc(count)
        return [first or rows[0] for first, (rows, _) in zip(earlier, entries, strict=True)]

    def take_back(self, *entries: Entry) -> None:
        """The next write deletes these rows. They are logged now, since it may never come."""
        ids = [row.id for rows, _ in entries for row in rows]
        for first in range(0, len(ids), _IDS_IN_A_LINE):
            log.error("audit.unanswered", {"ids": ids[first : first + _IDS_IN_A_LINE]})
        # Rows with a receipt stay if they got in, since a retry may have had their reply.
        self.in_doubt += (row.id for rows, own in entries if not own for row in rows)

    async def check(self) -> None:
        needs_a_write = PART in self._health.causes or bool(self.in_doubt)
        try:
            await self.thread.run(
                self._write_trial if needs_a_write else self._inserter.require_files
            )
        except UnavailableError as error:
            self._health.note(PART, error)
        else:
            if needs_a_write:
                self._health.clear(PART)

    async def close(self) -> None:
        if self.in_doubt:
            with suppress(TimeoutError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await self.check()
        if self.in_doubt:
            log.error("audit.unanswered_not_deleted", {"count": len(self.in_doubt)})
        if self.thread.close(seconds=1):
            self._inserter.close()

    def _write_new(self, entries: list[Entry]) -> tuple[list[AuditRow], list[Receipt | None]]:
        """Inserts first. Only after a conflict are keys looked up, and the retries left out."""
        # Of two entries with the same key, the first is stored.
        firsts = {own.key_sha256: own for _, own in reversed(entries) if own}
        while True:
            earlier = [
                firsts[own.key_sha256] if own and firsts[own.key_sha256] is not own else None
                for _, own in entries
            ]
            new = [entry for entry, first in zip(entries, earlier, strict=True) if not first]
            rows = [row for own_rows, _ in new for row in own_rows]
            receipts = [own for _, own in new if own]
            try:
                if rows:
                    self._write(rows, receipts, [])
            except RejectedRowError:
                with database_errors():
                    taken = find(self._engine, [own.key_sha256 for own in receipts])
                if not taken:
                    raise
                firsts |= taken
            else:
                return rows, earlier

    def _write_trial(self) -> None:
        text = b" " * _TRIAL_BYTES
        rows = [
            AuditRow(key, time.time(), "", "", "api", "example", None, "", 0, "", 0.0, b"{}", text)
            for key in new_ids(_TRIAL_ROWS)
        ]
        self._write(rows, [], [row.id for row in rows])

    def _write(self, rows: list[AuditRow], receipts: list[Receipt], unwanted: list[str]) -> None:
        doubted = list(self.in_doubt.copy())  # `copy` is safe while the loop's thread adds to it
        try:
            self._inserter.commit(rows, receipts, unwanted + doubted)
        except (self._driver.IntegrityError, self._driver.DataError, UnicodeError) as error:
            raise RejectedRowError from error
        except (self._driver.Error, SQLAlchemyError) as error:
            raise unavailable(error) from None
        for _ in doubted:
            self.in_doubt.popleft()
