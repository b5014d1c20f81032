"""The service's database for a command, imported only when one needs it."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Engine


def service_database() -> AbstractContextManager["Engine"]:
    from scoring.storage.settings import Settings
    from service.database import open_database

    return open_database(Settings())
