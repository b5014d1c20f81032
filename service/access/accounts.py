"""The web page's users: invitations, passwords and sessions. Tokens are stored as hashes."""

import secrets
import time
import unicodedata
from functools import cache
from typing import Any, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Engine, exc, select

from schemas.errors import NotFoundError, UserError
from service.access.digests import digest_of
from service.audit import events
from service.database.tables import invitations, sessions, users

HOUR = 3600
INVITATION_SECONDS = 72 * HOUR
SESSION_SECONDS = 12 * HOUR
IDLE_SECONDS = HOUR
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 200
LONGEST_NAME = 100

_hasher = PasswordHasher()


class Invitation(NamedTuple):
    # Absent in the first invitation, whose holder chooses a name.
    name: str | None


def invite(engine: Engine, name: str) -> str:
    """It replaces any earlier invitation. For an existing user, it sets a new password."""
    with engine.begin() as connection:
        return _invite(connection, _checked_name(name))


def invite_first_user(engine: Engine) -> str | None:
    with engine.begin() as connection:
        return None if connection.execute(users.select()).first() else _invite(connection, None)


def find_invitation(engine: Engine, token: str) -> Invitation | None:
    with engine.connect() as connection:
        found = connection.execute(select(invitations.c.user_name).where(*_is_open(token))).first()
    return Invitation(*found) if found else None


def accept_invitation(engine: Engine, token: str, name: str, password: str) -> str:
    """Returns a session's token."""
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise UserError(
            f"Choose a password of {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters."
        )
    account = {"password_hash": _hasher.hash(_normalised(password)), "disabled_at": None}
    spend = invitations.delete().where(*_is_open(token)).returning(invitations.c.user_name)
    try:
        with engine.begin() as connection:
            if not (spent := connection.execute(spend).first()):
                raise NotFoundError("This invitation has been used or has expired.")
            name = spent.user_name or _checked_name(name)
            renewal = users.update().where(users.c.name == name).values(account)
            if not (spent.user_name and connection.execute(renewal).rowcount):
                connection.execute(
                    users.insert().values(name=name, created_at=time.time(), **account)
                )
            connection.execute(sessions.delete().where(sessions.c.user_name == name))
            events.record(connection, "user.joined", name, actor=f"user:{name}")
            return _open_session(connection, name)
    except exc.IntegrityError:
        raise UserError("That name is taken: choose another.") from None


def sign_in(engine: Engine, name: str, password: str) -> str | None:
    """Returns a session's token. An unknown name takes as long to refuse as a wrong password."""
    known = select(users.c.password_hash).where(users.c.name == name, users.c.disabled_at.is_(None))
    with engine.connect() as connection:
        stored = connection.scalar(known) if name.isprintable() else None
    try:
        _hasher.verify(stored or _nobodys_hash(), _normalised(password))
    except VerificationError:
        return None
    with engine.begin() as connection:
        return _open_session(connection, name)


def user_of(engine: Engine, token: str) -> str | None:
    now, is_this = time.time(), sessions.c.token_sha256 == digest_of(token)
    query = (
        select(sessions)
        .join(users, users.c.name == sessions.c.user_name)
        .where(is_this, users.c.disabled_at.is_(None), sessions.c.seen_at > now - IDLE_SECONDS)
        .where(sessions.c.created_at > now - SESSION_SECONDS)
    )
    with engine.begin() as connection:
        session = connection.execute(query).first()
        if session and session.seen_at < now - 60:
            connection.execute(sessions.update().where(is_this).values(seen_at=now))
    return session.user_name if session else None


def sign_out(engine: Engine, token: str) -> None:
    with engine.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.token_sha256 == digest_of(token)))


def disable(engine: Engine, name: str) -> None:
    """It also ends the user's sessions and withdraws their invitation."""
    name = tidy_name(name)
    with engine.begin() as connection:
        changes = (
            users.update().where(users.c.name == name).values(disabled_at=time.time()),
            invitations.delete().where(invitations.c.user_name == name),
            sessions.delete().where(sessions.c.user_name == name),
        )
        if not sum(connection.execute(change).rowcount for change in changes):
            raise NotFoundError(f"There is no user {name!r}: see `corisk users list`.")
        events.record(connection, "user.disabled", name)


def listing(engine: Engine) -> list[dict[str, Any]]:
    invited = select(invitations.c.user_name).where(invitations.c.expires_at > time.time())
    with engine.connect() as connection:
        states = dict.fromkeys(filter(None, connection.scalars(invited)), "invited")
        for user in connection.execute(users.select()):
            states[user.name] = "disabled" if user.disabled_at else "active"
    return [{"name": name, "state": state} for name, state in sorted(states.items())]


def tidy_name(name: str) -> str:
    return " ".join(_normalised(name).split())


def _checked_name(name: str) -> str:
    name = tidy_name(name)
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise UserError(f"Choose a name of 1 to {LONGEST_NAME} visible characters.")
    return name


def _normalised(text: str) -> str:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFC", text)


def _invite(connection: Connection, name: str | None) -> str:
    token, expires_at = secrets.token_urlsafe(32), time.time() + INVITATION_SECONDS
    connection.execute(invitations.delete().where(invitations.c.user_name == name))
    connection.execute(
        invitations.insert().values(
            token_sha256=digest_of(token), user_name=name, expires_at=expires_at
        )
    )
    events.record(connection, "user.invited", name or "the first user")
    return token


def _is_open(token: str) -> tuple[Any, ...]:
    return invitations.c.token_sha256 == digest_of(token), invitations.c.expires_at > time.time()


def _open_session(connection: Connection, name: str) -> str:
    token, now = secrets.token_urlsafe(32), time.time()
    connection.execute(sessions.delete().where(sessions.c.created_at < now - SESSION_SECONDS))
    connection.execute(
        sessions.insert().values(
            token_sha256=digest_of(token), user_name=name, created_at=now, seen_at=now
        )
    )
    return token


@cache
def _nobodys_hash() -> str:
    return _hasher.hash(secrets.token_hex())
