"""Reads one model's real predictions from the audit log."""

from collections.abc import Iterator
from datetime import datetime
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Integer, cast, func, select

from schemas.arrays import Ints
from service.database.tables import outcomes, predictions

UNKNOWN = -1
_ROWS_AT_ONCE = 5_000
_COLUMNS = np.dtype(
    [
        ("id", "S36"),
        ("time", "f8"),
        ("patient", "i8"),
        ("version", "i4"),
        ("probability", "f8"),
        ("outcome", "i1"),
    ]
)

# A row of `_COLUMNS` for each prediction, oldest first.
History: TypeAlias = NDArray[np.void]


def read_history(connection: Connection, model: str, since: datetime | None) -> History:
    """A prediction without a subject is taken for a patient of its own."""
    query = (
        select(
            predictions.c.id,
            predictions.c.created_at,
            predictions.c.subject,
            predictions.c.version,
            predictions.c.probability,
            func.coalesce(cast(outcomes.c.outcome, Integer), UNKNOWN),
        )
        .outerjoin(outcomes, outcomes.c.prediction_id == predictions.c.id)
        .where(predictions.c.model == model, predictions.c.purpose == "care")
        .execution_options(yield_per=_ROWS_AT_ONCE)
    )
    if since:
        query = query.where(predictions.c.created_at >= since.timestamp())
    # A 64-bit hash stands for the subject, so that a row costs 65 bytes however long that is.
    history = np.fromiter(
        (
            (key, time, hash(subject or key), version, probability, outcome)
            for rows in connection.execute(query).partitions()
            for key, time, subject, version, probability, outcome in rows
        ),
        _COLUMNS,
    )
    return history[np.argsort(history["id"], kind="stable")]


def first_of_each_patient(history: History) -> History:
    first: Ints = np.unique(history["patient"], return_index=True)[1]
    return history[np.sort(first)]


def read_records(connection: Connection, history: History) -> Iterator[object | None]:
    """What was sent for each prediction, in order; None for one that has since been pruned."""
    for start in range(0, len(history), _ROWS_AT_ONCE):
        keys = history["id"][start : start + _ROWS_AT_ONCE].astype(str).tolist()
        query = select(predictions.c.id, predictions.c.record).where(predictions.c.id.in_(keys))
        records = {row.id: row.record for row in connection.execute(query)}
        yield from (msgspec.json.decode(records.get(key, "null")) for key in keys)
