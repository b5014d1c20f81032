"""The service's database for a command, imported only when one needs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from corisk.console import remark
from corisk.shadowing import require_own

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from scoring.storage.settings import Settings


@contextmanager
def service_database() -> Iterator["Engine"]:
    """Opens the database that the environment names, for the length of a block."""
    require_own("service")
    from scoring.storage.settings import Settings
    from service.store import restored
    from service.store.database import open_database

    with open_database(settings := Settings()) as database:
        if restored.is_unfinished(settings, database):
            remark(restored.NOTICE)
        yield database


def record_event(
    settings: "Settings", action: str, target: str, detail: str = "", count: int | None = None
) -> None:
    """Adds an event for whoever runs this process. `count` is how many records it concerned."""
    require_own("service")
    from service.store.audit import events
    from service.store.database import open_database

    with open_database(settings) as database, database.begin() as connection:
        events.record(connection, action, target, detail, count=count)
