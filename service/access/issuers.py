"""CDS Hooks' signed tokens, checked against the issuers that the operator configured."""

import time
from pathlib import Path

import jwt
from sqlalchemy import Engine, exc

from schemas.errors import UserError
from service.access.digests import digest_of
from service.database.tables import spent_tokens
from service.observability.logs import log
from service.settings import ServiceSettings

# The standard forbids `none` and every shared-secret algorithm.
ALGORITHMS = [f"{family}{bits}" for family in ("ES", "RS", "PS") for bits in (256, 384, 512)]
LEEWAY_SECONDS = 60


class Issuers:
    """A token's own `jku` is never fetched: keys come only from the configured file or URL."""

    def __init__(self, settings: ServiceSettings) -> None:
        if settings.cds_issuers and not settings.public_url:
            raise UserError("Tokens name the address they are for: set CORISK_PUBLIC_URL.")
        self._base = (settings.public_url or "").rstrip("/")
        self._keys = {name: _key_source(name, at) for name, at in settings.cds_issuers.items()}

    def verify(self, engine: Engine, token: str, path: str) -> str | None:
        """The issuer, if the token is valid for this path and has not been used before."""
        try:
            issuer = jwt.decode(token, options={"verify_signature": False}).get("iss")
            keys, key_id = self._keys[str(issuer)], jwt.get_unverified_header(token)["kid"]
            key = keys[key_id] if isinstance(keys, jwt.PyJWKSet) else keys.get_signing_key(key_id)
            claims = jwt.decode(
                token,
                key.key,
                ALGORITHMS,
                audience=self._base + path,
                leeway=LEEWAY_SECONDS,
                options={"require": ["iss", "aud", "exp", "iat", "jti"]},
            )
        except (jwt.PyJWTError, KeyError, TypeError, ValueError) as error:
            cause = "unknown issuer or key" if isinstance(error, KeyError) else type(error).__name__
        else:
            if _spend(engine, claims):
                return str(claims["iss"])
            cause = "already used"
        log.warning("token refused", {"cause": cause})
        return None


def _key_source(issuer: str, location: str) -> jwt.PyJWKSet | jwt.PyJWKClient:
    if location.startswith("https://"):
        return jwt.PyJWKClient(location, timeout=5)
    try:
        return jwt.PyJWKSet.from_json(Path(location).read_text())
    except (OSError, ValueError, jwt.PyJWTError):
        raise UserError(
            f"In CORISK_CDS_ISSUERS, give {issuer} an https URL or a file that holds a JWK set."
        ) from None


def _spend(engine: Engine, claims: dict[str, str]) -> bool:
    digest = digest_of(ascii((claims["iss"], claims["jti"])))
    try:
        with engine.begin() as connection:
            connection.execute(spent_tokens.delete().where(spent_tokens.c.expires_at < time.time()))
            expires_at = float(claims["exp"]) + LEEWAY_SECONDS
            connection.execute(spent_tokens.insert().values(sha256=digest, expires_at=expires_at))
    except exc.IntegrityError:
        return False
    return True
