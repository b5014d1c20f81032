"""The record of changes: promotions, rollbacks, keys, accounts and pruning."""

import getpass
import os
import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Engine, select

from service.database.tables import events

SERVICE = "service"


def record(
    connection: Connection, action: str, target: str, detail: str = "", actor: str | None = None
) -> None:
    """The actor is, unless given, whoever runs the command."""
    connection.execute(
        events.insert().values(
            created_at=time.time(),
            actor=actor or f"os:{_os_user()}",
            action=action,
            target=target,
            detail=detail,
        )
    )


def record_once(engine: Engine, action: str, target: str, detail: str) -> None:
    """For what every worker notices: left out when it is the latest such news of the target."""
    latest = (
        select(events.c.action, events.c.detail)
        .where(events.c.target == target, events.c.actor == SERVICE)
        .order_by(events.c.id.desc())
        .limit(1)
    )
    with engine.begin() as connection:
        if connection.execute(latest).first() != (action, detail):
            record(connection, action, target, detail, SERVICE)


def history(engine: Engine) -> list[dict[str, Any]]:
    with engine.connect() as connection:
        return [
            {"time": iso_time(row.created_at)}
            | {name: getattr(row, name) for name in ("actor", "action", "target", "detail")}
            for row in connection.execute(events.select().order_by(events.c.id))
        ]


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _os_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())
