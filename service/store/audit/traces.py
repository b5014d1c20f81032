"""Clears what SQLite's files still hold of deleted rows.

`secure_delete` zeroes a row. But when SQLite rebalances its pages it can leave a copy of one in a
page's unused gap. Such pages are found by reading the file (https://sqlite.org/fileformat.html),
and are renewed by storing their rows again. Only SQLite writes to the file.
"""

import mmap
import re
import struct
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine

from schemas.errors import UnavailableError

_CHECKPOINT_SECONDS = 30
# By a page's first byte: the two kinds of inner page, and the two kinds of leaf.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_HEADER = struct.Struct(">BxxHH")
# The log's header ends in a salt and a checksum. Each frame has a header, and then one page.
_LOG_HEADER, _FRAME_HEADER = struct.Struct(">16x8s8x"), struct.Struct(">II8s8x")
_KEYS = {
    "predictions": "id",
    "outcomes": "prediction_id",
    "card_feedback": "prediction_id",
    "receipts": "key_sha256",
}
# Overlapping matches, since the bytes beside a key can look like a part of one.
_KEY = re.compile(rb"(?=([0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{64}))")
# How many rows to each side are stored again with a page's own, at each further try.
_REACHES = (8, 32, 32, 128, 128)


def wipe(engine: Engine, marks: Collection[bytes]) -> None:
    """Leaves no copy of a deleted row that holds one of these marks."""
    empty_the_log(engine)
    with _held_still(engine) as (data, size):
        # The file is searched once. Whatever changes after that is in the log.
        found = _pages_with(marks, data, range(size, len(data), size), size)
        stale = in_file = {at // size + 1: page for at, page in found.items()}
        for reach in _REACHES:
            if not stale:
                break
            for page in stale.values():
                _store_again(engine, {key.decode() for key in _KEY.findall(page)}, reach)
            log = Path(f"{engine.url.database}-wal").read_bytes()
            newest = _committed_pages(log, size)
            found = _pages_with(marks, log, newest.values(), size)
            stale = {number: page for number, page in in_file.items() if number not in newest}
            stale |= {number: found[at] for number, at in newest.items() if at in found}
    if stale:
        rewrite(engine)
    else:
        empty_the_log(engine)


def rewrite(engine: Engine) -> None:
    """Holds up writers. The working copy has every patient, so it goes on the database's disk."""
    folder = str(Path(str(engine.url.database)).parent).replace("'", "''")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"PRAGMA temp_store_directory = '{folder}'")
        try:
            connection.exec_driver_sql("VACUUM")
        finally:
            connection.exec_driver_sql("PRAGMA temp_store_directory = ''")
    empty_the_log(engine)


def free_share(engine: Engine) -> float:
    with engine.connect() as connection:
        return _pragma(connection, "freelist_count") / _pragma(connection, "page_count")


def empty_the_log(engine: Engine) -> None:
    """A checkpoint that waits for a reader keeps writers out, so it waits briefly, and often."""
    with engine.connect() as connection:
        usual = _pragma(connection, "busy_timeout")
        _pragma(connection, "busy_timeout = 200")
        try:
            deadline = time.monotonic() + _CHECKPOINT_SECONDS
            while _pragma(connection, "wal_checkpoint(TRUNCATE)"):
                if time.monotonic() > deadline:
                    raise UnavailableError("Another program keeps reading the database: end it.")
                time.sleep(0.05)
        finally:
            _pragma(connection, f"busy_timeout = {usual}")


def _pages_with(
    marks: Collection[bytes], data: mmap.mmap | bytes, starts: Iterable[int], size: int
) -> dict[int, bytes]:
    """The pages whose gap holds a mark, by where they start."""
    gaps, zeros = {}, bytes(size)
    for at in starts:
        kind, cells, content = _HEADER.unpack_from(data, at)
        if kind in _HEADER_BYTES:
            gap = data[at + _HEADER_BYTES[kind] + 2 * cells : at + content]
            if not zeros.startswith(gap):
                gaps[at] = gap.strip(b"\0")
    together = b"".join(gaps.values())
    found = [mark for mark in marks if mark in together]
    return {at: data[at : at + size] for at in gaps if any(mark in gaps[at] for mark in found)}


def _committed_pages(log: bytes, size: int) -> dict[int, int]:
    """Where each page's newest form starts in the log, by its number."""
    committed: dict[int, int] = {}
    pending, step = {}, _FRAME_HEADER.size + size
    for at in range(_LOG_HEADER.size, len(log) - step + 1, step):
        number, ends_a_commit, salt = _FRAME_HEADER.unpack_from(log, at)
        if (salt,) != _LOG_HEADER.unpack_from(log):  # left from before the log last began anew
            break
        pending[number] = at + _FRAME_HEADER.size
        if ends_a_commit:
            committed |= pending
            pending = {}
    return committed


@contextmanager
def _held_still(engine: Engine) -> Iterator[tuple[mmap.mmap, int]]:
    """The file's bytes and its pages' size. While a read is open, later writes stay in the log."""
    with ExitStack() as stack:
        file = stack.enter_context(Path(str(engine.url.database)).open("rb"))
        data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        # Closing a file drops every lock that the process has on it, so SQLite must close first.
        stack.callback(engine.dispose)
        reader, other = (stack.enter_context(engine.connect()) for _ in range(2))
        reader.exec_driver_sql("BEGIN")
        reader.exec_driver_sql("SELECT count(*) FROM sqlite_master").all()
        _pragma(other, "wal_checkpoint(PASSIVE)")
        yield data, _pragma(other, "page_size")


def _store_again(engine: Engine, keys: Collection[str], reach: int) -> None:
    """Deletes and inserts these rows and their neighbours, and the few launches, unchanged."""
    started, marks = time.monotonic(), ", ".join("?" * len(keys))
    with engine.connect() as connection:
        run = connection.exec_driver_sql
        connection.detach()  # so that nothing else is done without foreign keys
        run("PRAGMA foreign_keys = OFF")
        run("PRAGMA temp_store = MEMORY")
        run("BEGIN IMMEDIATE")
        chosen: dict[str, tuple[str, tuple[str, ...]]] = {"launches": ("true", ())}
        for table, key in _KEYS.items():
            near = (
                f"rowid IN (SELECT near.rowid FROM {table} own JOIN {table} near ON near.rowid "
                f"BETWEEN own.rowid - {reach} AND own.rowid + {reach} WHERE own.{key} IN ({marks}))"
            )
            chosen[table] = near, tuple(keys)
        for table, (condition, values) in chosen.items():
            names = ", ".join(run(f"SELECT rowid AS rowid, * FROM {table} LIMIT 0").keys())
            run(f"CREATE TEMP TABLE held AS SELECT {names} FROM {table} WHERE {condition}", values)
            run(f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM held)")
            run(f"INSERT INTO {table} ({names}) SELECT * FROM held")
            run("DROP TABLE held")
        connection.commit()
    # SQLite's writers do not queue: they retry, and need to find the lock free.
    time.sleep(time.monotonic() - started)


def _pragma(connection: Connection, statement: str) -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {statement}").scalar_one())
