"""Reads one model's real predictions, and what followed them, from the audit log.

Each statement reads a page, because a long read stops SQLite from emptying its write-ahead log.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Engine, Text
from sqlalchemy.sql import bindparam, case, cast, func, literal_column, select

from scoring.statistics.outcome import CENSORED, COMPETING, EVENT
from service.monitoring.history import ANSWER, POSTED, History, oldest_first
from service.monitoring.period import MonitoredPeriod, moment
from service.monitoring.result import ChampionChange, FeedbackCounts
from service.monitoring.spool import Rows
from service.store.database.tables import card_feedback, events, outcomes, predictions

# Few enough that splitting their text holds the interpreter's lock for about a millisecond.
_ROWS_AT_ONCE = 10_000
_RECORDS_AT_ONCE = 1_000
_BILLION = 1e9
# No subject holds a control character.
_WITHIN, _BETWEEN = "\x1f", "\x1e"
# Each caller numbers its own patients. A prediction without a subject is a patient of its own.
_PATIENT = func.coalesce(predictions.c.caller + _WITHIN + predictions.c.subject, predictions.c.id)
_CHANGES = ("model.promoted", "model.rolled_back", "model.served")
# How each of those events' stored detail begins.
_VERSION = re.compile(r"version (\d+)")


def read_history(connection: Connection, model: str, period: MonitoredPeriod) -> History:
    """Every prediction of the period. Times are in whole seconds, and risks have nine decimals."""
    return History.of(_read_pages(connection, model, period), ANSWER)


def read_posted(connection: Connection, model: str, period: MonitoredPeriod) -> History:
    """The predictions of the period that have an outcome."""
    status = case((outcomes.c.outcome, EVENT), (outcomes.c.competing, COMPETING), else_=CENSORED)
    # An expression matches no index, so adding "" makes the search start from the fewer outcomes.
    query = (
        select(predictions.c.id, predictions.c.created_at, _PATIENT, predictions.c.version)
        .add_columns(predictions.c.probability, status, outcomes.c.dated_at, outcomes.c.created_at)
        .join_from(outcomes, predictions, predictions.c.id == outcomes.c.prediction_id + "")
        .where(predictions.c.model + "" == model, predictions.c.purpose == "care")
        .where(*_within(period.start, period.end))
    )

    def read(page: ColumnElement[bool]) -> Rows:
        rows = connection.execute(query.where(page)).all()
        return np.array(
            [(key, at, hash(patient), *rest) for key, at, patient, *rest in rows], POSTED
        )

    return History.in_order(map(read, _pages_of(connection, outcomes.c.prediction_id)), POSTED)


def read_records(connection: Connection, rows: Rows) -> Iterator[object | None]:
    """What was sent for each prediction, in order; None for one that has since been erased."""
    query = select(predictions.c.id, predictions.c.record)
    query = query.where(predictions.c.id.in_(bindparam("keys", expanding=True)))
    for start in range(0, len(rows), _RECORDS_AT_ONCE):
        keys = rows["id"][start : start + _RECORDS_AT_ONCE].astype(str).tolist()
        records = dict(connection.execute(query, {"keys": keys}).all())
        yield from (msgspec.json.decode(records.get(key, "null")) for key in keys)


def count_feedback(database: Engine, model: str, period: MonitoredPeriod) -> FeedbackCounts:
    """For the CDS Hooks cards of the window. Each counts by its latest report."""
    # A partial index is used only when its condition is spelled out.
    is_card = predictions.c.channel == literal_column("'cds'")
    shown = is_card, predictions.c.model == model, *_within(period.window_start, period.end)
    reports = (
        select(card_feedback.c.prediction_id, card_feedback.c.outcome, card_feedback.c.reason)
        .join_from(card_feedback, predictions)
        .where(*shown)
        .order_by(card_feedback.c.occurred_at, card_feedback.c.created_at)
    )
    answered, reasons = 0, Counter[str]()
    with database.connect() as connection:
        cards = connection.scalar(select(func.count()).select_from(predictions).where(*shown))
        for page in _pages_of(connection, card_feedback.c.prediction_id):
            latest = {card: rest for card, *rest in connection.execute(reports.where(page))}
            answered += len(latest)
            reasons.update(why or "none" for what, why in latest.values() if what == "overridden")
    return FeedbackCounts(
        cards=cards,
        accepted=answered - reasons.total(),
        overridden=reasons.total(),
        reasons=dict(reasons.most_common()),
    )


def champion_changes(
    connection: Connection, model: str, period: MonitoredPeriod
) -> list[ChampionChange]:
    """Oldest first. A command and every service note the same change, which counts once."""
    query = select(events.c.created_at, events.c.action, events.c.detail).order_by(events.c.id)
    changes, serving = [], None
    for time, action, detail in connection.execute(
        query.where(events.c.target == model, events.c.action.in_(_CHANGES))
    ):
        if (found := _VERSION.match(detail)) and int(found[1]) != serving:
            is_first_start = serving is None and action == "model.served"
            serving = int(found[1])
            if period.start <= time < period.end and not is_first_start:
                changes.append(ChampionChange(time=moment(time), version=serving))
    return changes


def _pages_of(connection: Connection, key: ColumnElement[str]) -> Iterator[ColumnElement[bool]]:
    """A condition for each page of a table, by an indexed column."""
    keys, done = select(key).order_by(key).limit(_RECORDS_AT_ONCE), ""
    while last := connection.scalar(select(func.max(keys.where(key > done).subquery().c[0]))):
        yield (key > done) & (key <= last)
        done = last


def _read_pages(connection: Connection, model: str, period: MonitoredPeriod) -> Iterator[Rows]:
    """A page is of whole seconds, and ends where some version has answered enough for one."""
    time, version, start = predictions.c.created_at, predictions.c.version, period.start
    first_after = select(func.min(version)).where(*_real(model))
    far_on = select(time).where(*_real(model)).order_by(time).offset(_ROWS_AT_ONCE).limit(1)
    # By version, how far a page may reach.
    edges: dict[int, float] = {}
    while found := connection.scalar(first_after.where(version > max(edges, default=-1))):
        edges[found] = start
    while edges and start < period.end:
        for own in [own for own, edge in edges.items() if edge <= start]:
            edge = connection.scalar(far_on.where(version == own, time >= start))
            edges[own] = int(edge) + 1 if edge else period.end
        end = min(*edges.values(), period.end)
        parts = [_read_version(connection, model, own, start, end) for own in edges]
        yield oldest_first(np.concatenate(parts))
        start = end


def _read_version(
    connection: Connection, model: str, version: int, start: float, end: float
) -> Rows:
    """The database joins each column into one text, which is far quicker to read than rows."""
    joined = select(
        func.aggregate_strings(predictions.c.id, ""),
        func.aggregate_strings(_whole(predictions.c.created_at), " "),
        func.aggregate_strings(_PATIENT, _BETWEEN),
        func.aggregate_strings(_whole(predictions.c.probability * _BILLION), " "),
    ).where(*_real(model), predictions.c.version == version, *_within(start, end))
    ids, times, patients, risks = connection.execute(joined).one()
    part = np.empty(len(ids or "") // 36, ANSWER)
    if ids:
        part["id"], part["version"] = np.frombuffer(ids.encode(), "S36"), version
        part["patient"] = np.fromiter(map(hash, patients.split(_BETWEEN)), np.int64)
        part["time"] = np.fromstring(times, np.int64, sep=" ")
        part["risk"] = np.fromstring(risks, np.int64, sep=" ") / _BILLION
    return part


def _whole(number: ColumnElement[Any]) -> ColumnElement[str]:
    return cast(cast(number, BigInteger), Text)


def _real(model: str) -> tuple[ColumnElement[bool], ...]:
    return predictions.c.model == model, predictions.c.purpose == "care"


def _within(start: float, end: float) -> tuple[ColumnElement[bool], ...]:
    return predictions.c.created_at >= start, predictions.c.created_at < end
