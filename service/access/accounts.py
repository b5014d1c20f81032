"""The web page's users: invitations, passwords and sessions. Tokens are stored as hashes."""

import json
import secrets
import time
import unicodedata
from contextlib import suppress
from functools import cache
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, Engine, exc, select

from schemas.errors import NotFoundError, UserError
from schemas.text.messages import Command
from service.access.digests import digest_of
from service.store.audit import events
from service.store.database.tables import identities, invitations, sessions, users

HOUR = 3600
INVITATION_SECONDS = 72 * HOUR
SESSION_SECONDS = 12 * HOUR
IDLE_SECONDS = HOUR
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 200
LONGEST_NAME = 100

_hasher = PasswordHasher()
_HAS_PASSWORD = users.c.password_hash != ""


def invite(engine: Engine, name: str) -> str:
    """Returns a token that replaces any earlier one. For an existing user, it sets a password."""
    with engine.begin() as connection:
        name = _stored_name(connection, _checked_name(name))
        if connection.execute(identities.select().where(identities.c.user_name == name)).first():
            raise UserError(f"{name} signs in through a provider, and cannot have a password.")
        return _invite(connection, name)


def invite_first_user(engine: Engine) -> str | None:
    """An invitation's token, or None once anyone has a password."""
    with engine.begin() as connection:
        has_user = connection.execute(users.select().where(_HAS_PASSWORD)).first()
        return None if has_user else _invite(connection, None)


def find_invitation(engine: Engine, token: str) -> str | None:
    """The name, which is empty if its holder chooses one. None unless the invitation is open."""
    with engine.connect() as connection:
        found = connection.execute(select(invitations.c.user_name).where(*_is_open(token))).first()
    return found.user_name or "" if found else None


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
            name = spent.user_name or _stored_name(connection, _checked_name(name))
            renewal = users.update().where(users.c.name == name, _HAS_PASSWORD).values(account)
            if not (spent.user_name and connection.execute(renewal).rowcount):
                connection.execute(
                    users.insert().values(name=name, created_at=time.time(), **account)
                )
            connection.execute(sessions.delete().where(sessions.c.user_name == name))
            events.record(connection, "user.joined", name, actor=f"user:{name}", count=1)
            return _open_session(connection, name)
    except exc.IntegrityError:
        raise UserError("That name is taken: choose another.") from None


def sign_in(engine: Engine, name: str, password: str) -> str | None:
    """Returns a session's token. An unknown name takes as long to refuse as a wrong password."""
    name, stored = _account(engine, name)
    try:
        _hasher.verify(stored or _nobodys_hash(), _normalised(password))
    except VerificationError:
        return None
    return admit(engine, name, "password")


def admit(engine: Engine, name: str, how: str) -> str:
    """Returns a session's token, for a user who has proved who they are."""
    with engine.begin() as connection:
        events.record(connection, "user.signed-in", name, how, f"user:{name}", count=1)
        return _open_session(connection, name)


def record_refusal(engine: Engine, name: str, action: str) -> None:
    """A name that is no account's is left out, since it may be a password in the wrong box."""
    name, stored = _account(engine, name)
    events.tally(engine, action, name if stored else "an unknown name", "password")


def name_for(issuer: str, subject: str, label: str) -> str:
    """What an issuer's user is called here."""
    shown = "".join(filter(str.isprintable, label))[: LONGEST_NAME // 2]
    return _tidy(f"{shown} ({digest_of(ascii((issuer, subject)))[:8]})")


def account_of(engine: Engine, issuer: str, subject: str, label: str) -> str | None:
    """The name of an issuer's user, or None if disabled. A first visit makes it from `label`."""
    query = (
        select(users)
        .join(identities, identities.c.user_name == users.c.name)
        .where(identities.c.issuer == issuer, identities.c.subject == subject)
    )
    # Two first visits can come at once.
    with suppress(exc.IntegrityError), engine.begin() as connection:
        if not connection.execute(query).first():
            name = name_for(issuer, subject, label)
            if connection.execute(users.select().where(users.c.name == name)).first():
                name = name_for(issuer, secrets.token_hex(), label)
            account = {"name": name, "password_hash": "", "created_at": time.time()}
            identity = {"issuer": issuer, "subject": subject, "user_name": name}
            connection.execute(users.insert().values(account))
            connection.execute(identities.insert().values(identity))
            events.record(connection, "user.joined", name, issuer, f"user:{name}", count=1)
    with engine.connect() as connection:
        user = connection.execute(query).one()
    return None if user.disabled_at else str(user.name)


def guessed_at(engine: Engine, name: str) -> str:
    """Stands for the password that a sign-in would be tried against, and so changes at a reset."""
    name, stored = _account(engine, name)
    # An unknown name may be a password in the wrong box, so too little is kept to recover it.
    return digest_of(stored) if stored else digest_of(name.casefold())[:5]


def user_of(
    engine: Engine, token: str, issuer: str | None = None, has_passwords: bool = True
) -> str | None:
    """The user of a session that is still open, which this keeps from going idle.

    A session counts only while its user's way of signing in is offered.
    """
    of_issuer = users.c.name.in_(
        select(identities.c.user_name).where(identities.c.issuer == issuer)
    )
    now, is_this = time.time(), sessions.c.token_sha256 == digest_of(token)
    query = (
        select(sessions)
        .join(users, users.c.name == sessions.c.user_name)
        .where(is_this, users.c.disabled_at.is_(None), sessions.c.seen_at > now - IDLE_SECONDS)
        .where(sessions.c.created_at > now - SESSION_SECONDS)
        .where(_HAS_PASSWORD | of_issuer if has_passwords else of_issuer)
    )
    with engine.begin() as connection:
        session = connection.execute(query).first()
        if session and session.seen_at < now - 60:
            connection.execute(sessions.update().where(is_this).values(seen_at=now))
    return session.user_name if session else None


def sign_out(engine: Engine, token: str) -> None:
    """Ends the session, if there is one."""
    with engine.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.token_sha256 == digest_of(token)))


def disable(engine: Engine, name: str) -> None:
    """It also ends the user's sessions and withdraws their invitation."""
    with engine.begin() as connection:
        name = _stored_name(connection, name)
        changes = (
            users.update().where(users.c.name == name).values(disabled_at=time.time()),
            invitations.delete().where(invitations.c.user_name == name),
            sessions.delete().where(sessions.c.user_name == name),
        )
        if not sum(connection.execute(change).rowcount for change in changes):
            raise NotFoundError(f"There is no user {name!r}: see ", Command("users list"), ".")
        events.record(connection, "user.disabled", name, count=1)


def enable(engine: Engine, name: str) -> None:
    """For a provider's user. Any other comes back by an invitation, with a new password."""
    with engine.begin() as connection:
        name = _stored_name(connection, name)
        change = users.update().where(users.c.name == name, ~_HAS_PASSWORD)
        if not connection.execute(change.values(disabled_at=None)).rowcount:
            raise NotFoundError(
                f"No provider's user is named {name!r}. Others return by ",
                Command("users invite"),
                ".",
            )
        events.record(connection, "user.enabled", name, count=1)


def listing(engine: Engine) -> list[dict[str, Any]]:
    """Each user's name and state: invited, active or disabled."""
    invited = select(invitations.c.user_name).where(invitations.c.expires_at > time.time())
    with engine.connect() as connection:
        states = dict.fromkeys(filter(None, connection.scalars(invited)), "invited")
        for user in connection.execute(users.select()):
            states[user.name] = "disabled" if user.disabled_at else "active"
    return [{"name": name, "state": state} for name, state in sorted(states.items())]


def units_of(engine: Engine, name: str) -> dict[str, str]:
    """The unit that the user has chosen for each quantity."""
    with engine.connect() as connection:
        stored = connection.scalar(select(users.c.units).where(users.c.name == name))
    return dict(json.loads(stored or "{}"))


def set_units(engine: Engine, name: str, units: dict[str, str]) -> None:
    """Replaces the user's choices of units."""
    with engine.begin() as connection:
        connection.execute(
            users.update().where(users.c.name == name).values(units=json.dumps(units))
        )


def _account(engine: Engine, name: str) -> tuple[str, str | None]:
    """The name as it is stored, and the password's hash if that user may sign in."""
    active = select(users.c.password_hash).where(users.c.disabled_at.is_(None))
    with engine.connect() as connection:
        name = _stored_name(connection, name)
        found = (
            connection.scalar(active.where(users.c.name == name)) if name.isprintable() else None
        )
    return name, found


def _stored_name(connection: Connection, name: str) -> str:
    """Case does not count, except between accounts that already differ in nothing else."""
    name = _tidy(name)
    known = connection.scalars(select(users.c.name).order_by(users.c.created_at)).all()
    invited = filter(None, connection.scalars(select(invitations.c.user_name)))
    alike = [other for other in (*known, *invited) if other.casefold() == name.casefold()]
    return alike[0] if alike and name not in alike else name


def _tidy(name: str) -> str:
    return " ".join(_normalised(name).split())


def _checked_name(name: str) -> str:
    name = _tidy(name)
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
    events.record(connection, "user.invited", name or "the first user", count=1)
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
