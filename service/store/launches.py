"""The launches that are open. Each is encrypted with a key that only its browser holds."""

import time

from cryptography.fernet import Fernet, InvalidToken
from msgspec import Struct
from msgspec.json import decode, encode
from sqlalchemy import Engine, select

from schemas.fields import Value
from service.runtime.callers import Caller
from service.store.audit import events
from service.store.database.tables import launches, users

LIFE_SECONDS = 30 * 60


class Launch(Struct, frozen=True):
    """One patient, opened from a chart by one user, and what that chart gave the form."""

    id: str
    user: str
    # The pathway or model.
    opens: str
    subject: str
    patient_name: str
    birth_date: str
    is_dead: bool
    is_outside_population: bool
    # By field: its value and where that came from, or else why the chart does not settle it.
    values: dict[str, Value]
    origins: dict[str, str]
    reasons: dict[str, str]
    # The unsettled fields of which the chart is unclear, and not just silent.
    doubts: list[str]

    @property
    def path(self) -> str:
        return f"/launch/{self.id}"


def begin(engine: Engine, launch: Launch, server: str) -> str:
    """Stores the launch, and returns its key."""
    key = Fernet.generate_key()
    row = launches.insert().values(
        id=launch.id,
        user_name=launch.user,
        subject=launch.subject,
        expires_at=time.time() + LIFE_SECONDS,
        sealed=Fernet(key).encrypt(encode(launch)),
    )
    with engine.begin() as connection:
        connection.execute(row)
        events.record(
            connection, "launch.opened", server, launch.opens, Caller("user", launch.user)
        )
    return key.decode()


def find(engine: Engine, launch_id: str, key: str) -> Launch | None:
    """None if it has ended, if the key is another's, or if its user has been disabled."""
    query = (
        select(launches.c.sealed)
        .join(users, users.c.name == launches.c.user_name)
        .where(launches.c.id == launch_id, launches.c.expires_at > time.time())
        .where(users.c.disabled_at.is_(None))
    )
    with engine.connect() as connection:
        sealed = connection.scalar(query)
    try:
        return decode(Fernet(key).decrypt(sealed or b""), type=Launch)
    except (InvalidToken, ValueError):
        return None


def end(engine: Engine, launch_id: str) -> None:
    with engine.begin() as connection:
        connection.execute(launches.delete().where(launches.c.id == launch_id))


def forget_expired(engine: Engine) -> None:
    """With none, it takes no lock."""
    is_over = launches.c.expires_at <= time.time()
    with engine.begin() as connection:
        if connection.scalar(select(launches.c.id).where(is_over).limit(1)):
            connection.execute(launches.delete().where(is_over))
