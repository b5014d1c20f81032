"""Reads the trail, adds outcomes to it, and prunes it."""

import re
import time
from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.json import decode
from sqlalchemy import ColumnElement, Engine, Row, literal_column, select
from sqlalchemy.dialects import postgresql, sqlite

from schemas.replies import Prediction
from service.audit import events
from service.database.tables import outcomes, predictions

ROWS_AT_ONCE = 2_000
_ID = re.compile(r"[0-9a-f-]{36}")
_WITH_OUTCOMES = select(
    predictions, outcomes.c.outcome, outcomes.c.created_at.label("outcome_at")
).outerjoin_from(predictions, outcomes)


class AuditRecord(Struct):
    id: str
    time: str
    caller: str
    request_id: str
    channel: str
    purpose: str
    subject: str | None
    model: str
    version: int
    sha256: Annotated[str, Meta(description="The hash of the version's files.")]
    record: Annotated[dict[str, Any], Meta(description="Every field that was sent.")]
    result: Prediction
    outcome: bool | None
    outcome_time: str | None


def find(engine: Engine, prediction_id: str, caller: str) -> AuditRecord | None:
    """Another caller's prediction is as absent as one that was never made."""
    if not _ID.fullmatch(prediction_id):
        return None
    query = _WITH_OUTCOMES.where(predictions.c.id == prediction_id, predictions.c.caller == caller)
    with engine.connect() as connection:
        row = connection.execute(query).first()
    return _audit_record(row) if row else None


def recent(engine: Engine, caller: str, limit: int = 20) -> list[AuditRecord]:
    """What the caller asked on the web page, newest first."""
    # A partial index is used only when its condition is spelled out.
    on_the_web = predictions.c.channel == literal_column("'web'")
    query = _WITH_OUTCOMES.where(predictions.c.caller == caller, on_the_web)
    with engine.connect() as connection:
        rows = connection.execute(query.order_by(predictions.c.id.desc()).limit(limit))
        return [_audit_record(row) for row in rows]


def search(
    engine: Engine, since: float | None = None, until: float | None = None, **equal: object
) -> Iterator[AuditRecord]:
    """Oldest first. `equal` gives the values that columns must have; None matches anything."""
    conditions = [
        predictions.c[name] == value for name, value in equal.items() if value is not None
    ]
    if since is not None:
        conditions.append(predictions.c.created_at >= since)
    if until is not None:
        conditions.append(predictions.c.created_at < until)
    query, last = _WITH_OUTCOMES.where(*conditions).order_by(predictions.c.id), ""
    while True:
        # A page at a time: one long read would stop SQLite from emptying its log.
        with engine.connect() as connection:
            rows = connection.execute(query.where(_after(last)).limit(ROWS_AT_ONCE)).all()
        if not rows:
            return
        yield from map(_audit_record, rows)
        last = rows[-1].id


def models_in(engine: Engine) -> list[str]:
    with engine.connect() as connection:
        return sorted(connection.scalars(select(predictions.c.model).distinct()))


def set_outcome(
    engine: Engine, prediction_id: str, caller: str, outcome: bool
) -> AuditRecord | None:
    """A different outcome replaces the first, and the correction is an event."""
    found = find(engine, prediction_id, caller)
    if found is None or found.outcome == outcome:
        return found
    values = {"outcome": outcome, "created_at": time.time()}
    insert = sqlite.insert if engine.dialect.name == "sqlite" else postgresql.insert
    statement = insert(outcomes).values(prediction_id=prediction_id, **values)
    with engine.begin() as connection:
        connection.execute(
            statement.on_conflict_do_update(index_elements=["prediction_id"], set_=values)
        )
        if found.outcome is not None:
            events.record(connection, "outcome.corrected", prediction_id, actor=caller)
    return find(engine, prediction_id, caller)


def prune(engine: Engine, before: float) -> int:
    """Deletes older predictions and their outcomes, a few at a time so that the service goes on."""
    old = select(predictions.c.id).where(predictions.c.created_at < before)
    with engine.begin() as connection:
        events.record(
            connection, "trail.pruned", "predictions", f"before {events.iso_time(before)}"
        )
    deleted, last = 0, ""
    while True:
        started = time.monotonic()
        with engine.begin() as connection:
            page = old.where(_after(last)).order_by(predictions.c.id).limit(ROWS_AT_ONCE)
            ids = connection.scalars(page).all()
            if not ids:
                return deleted
            connection.execute(predictions.delete().where(predictions.c.id.in_(ids)))
        deleted, last = deleted + len(ids), ids[-1]
        # SQLite's writers do not queue: they retry, and need to find the lock free.
        time.sleep(time.monotonic() - started)


def _after(prediction_id: str) -> ColumnElement[bool]:
    return predictions.c.id > prediction_id


def _audit_record(row: Row[Any]) -> AuditRecord:
    return AuditRecord(
        id=row.id,
        time=events.iso_time(row.created_at),
        caller=row.caller,
        request_id=row.request_id,
        channel=row.channel,
        purpose=row.purpose,
        subject=row.subject,
        model=row.model,
        version=row.version,
        sha256=row.sha256,
        record=decode(row.record),
        result=decode(row.reply, type=Prediction),
        outcome=row.outcome,
        outcome_time=row.outcome_at and events.iso_time(row.outcome_at),
    )
