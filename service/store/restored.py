"""Tells a database that came from a backup or a dump, until its restore is finished."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine, Text, exc, literal_column, select

from scoring.storage.settings import Settings
from service.store.database.tables import secrets

NOTICE = (
    "This database is a backup: keys revoked, users disabled, models withdrawn and patients "
    "erased since then are back. Run `corisk restore FILE` with the latest file from "
    "`corisk audit removals`, or `corisk restore --decline`."
)
# PostgreSQL's numbers for its cluster and for a table. A standby shares them, and a dump does not.
_PLACE = literal_column(
    "(SELECT system_identifier FROM pg_control_system()) || '/' || 'secrets'::regclass::oid", Text
)
_is_the_place = secrets.c.name == "place"


def marker(settings: Settings) -> Path:
    """For `corisk backup`. A file, since it leaves an older release's database as it is."""
    return settings.state_dir / "from-backup"


def is_unfinished(settings: Settings, engine: Engine) -> bool:
    """PostgreSQL's first use notes where the database is, and later ones compare."""
    if engine.dialect.name == "sqlite":
        return marker(settings).exists()
    with suppress(exc.IntegrityError), engine.begin() as connection:
        has_moved = connection.scalar(select(secrets.c.value != _PLACE).where(_is_the_place))
        if has_moved is None:
            connection.execute(secrets.insert().values(name="place", value=_PLACE))
        return bool(has_moved)
    return False


def finish(settings: Settings, engine: Engine) -> None:
    marker(settings).unlink(missing_ok=True)
    if engine.dialect.name != "sqlite":
        with engine.begin() as connection:
            connection.execute(secrets.update().where(_is_the_place).values(value=_PLACE))
