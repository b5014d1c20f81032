"""OpenID Connect's code flow, with PKCE, state and nonce."""

import asyncio
import time
from base64 import b64encode, urlsafe_b64encode
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from secrets import token_hex, token_urlsafe
from typing import Any, NamedTuple, Self
from urllib.parse import quote_plus

import httpx
import jwt
import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from schemas.errors import UserError
from service.access.issuers import ALGORITHMS, LEEWAY_SECONDS
from service.runtime.outbound import OutboundError, StatusError, download, limit_of, new_client
from service.settings import is_safe_address

WAIT_SECONDS = 10
MOST_BYTES = 1024 * 1024
_ASSERTION = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


class FlowError(Exception):
    """The message names the cause, and holds nothing that was sent."""


class ProviderError(FlowError):
    """The provider cannot be reached, or its answer cannot be used."""


class Pending(msgspec.Struct, frozen=True, array_like=True):
    """What the browser must keep, unseen by others, until it comes back.

    It is sealed as an array, since anyone can have an object sealed by posting it as a form.
    """

    redirect_uri: str
    # What the flow is for, such as the page to go on to.
    kept: str
    state: str = msgspec.field(default_factory=lambda: token_hex(16))
    nonce: str = msgspec.field(default_factory=token_urlsafe)
    verifier: str = msgspec.field(default_factory=lambda: token_urlsafe(48))


class SigningKey(NamedTuple):
    """For `private_key_jwt`."""

    key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
    algorithm: str
    key_id: str

    @classmethod
    def read(cls, file: Path, key_id: str) -> Self:
        try:
            key = load_pem_private_key(file.read_bytes(), None)
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if isinstance(key, rsa.RSAPrivateKey):
            return cls(key, "RS384", key_id)
        if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP384R1):
            return cls(key, "ES384", key_id)
        raise UserError(f"{file} must hold an RSA or P-384 private key, as PEM without a password.")


@dataclass(frozen=True)
class Client:
    """corisk, as registered with one provider. Without a secret or a key it is a public client."""

    discovery_url: str
    client_id: str
    secret: str | None = field(default=None, repr=False)
    key: SigningKey | None = field(default=None, repr=False)
    # Of ID tokens. By default, the one that discovery names.
    issuer: str | None = None
    discovery_headers: Mapping[str, str] = field(default_factory=dict)

    async def authorize_url(self, pending: Pending, **more: str) -> str:
        """Where to send the browser. `more` has the `scope`. Raises `ProviderError`."""
        address = (await self._discover(self.discovery_url))["authorization_endpoint"]
        if not is_safe_address(address):
            raise ProviderError("discovery gives no HTTPS address to authorize at")
        challenge = urlsafe_b64encode(sha256(pending.verifier.encode()).digest())
        asked = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": pending.redirect_uri,
            "state": pending.state,
            "nonce": pending.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(address).copy_merge_params(asked | more))

    async def redeem(
        self, pending: Pending, code: str | None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The token reply, and its ID token's checked claims. Raises `FlowError`."""
        if not code:
            raise FlowError("the provider did not allow it")
        provider = await self._discover(self.discovery_url)
        if not (issuer := self.issuer or provider["issuer"]):
            raise ProviderError("discovery names no issuer, and none is set")
        headers, form = self._credentials(provider["token_endpoint"])
        form |= {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": pending.redirect_uri,
            "code_verifier": pending.verifier,
        }
        reply = await _ask("redeeming the code", provider["token_endpoint"], headers, form)
        of_issuer = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        keys_url = provider["jwks_uri"] or (await self._discover(of_issuer))["jwks_uri"]
        keys = await _ask("reading the keys", keys_url, {})
        claims = self._checked(str(reply.get("id_token")), keys, issuer)
        if claims["nonce"] != pending.nonce:
            raise FlowError("the ID token has another nonce")
        if not (claims["sub"] and claims["sub"].isprintable()):
            raise FlowError("the ID token has no usable subject")
        return reply, claims

    async def _discover(self, url: str) -> dict[str, str]:
        found = await _ask("discovery", url, self.discovery_headers)
        return defaultdict(str, {name: str(value or "") for name, value in found.items()})

    def _credentials(self, token_url: str) -> tuple[dict[str, str], dict[str, str]]:
        """The headers and the form's entries."""
        if self.key:
            own = {"iss": self.client_id, "sub": self.client_id, "aud": token_url}
            claims = own | {"jti": token_hex(16), "exp": int(time.time()) + 240}
            signed = jwt.encode(claims, self.key.key, self.key.algorithm, {"kid": self.key.key_id})
            return {}, {"client_assertion_type": _ASSERTION, "client_assertion": signed}
        if self.secret:
            pair = f"{quote_plus(self.client_id)}:{quote_plus(self.secret)}"
            return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}, {}
        return {}, {"client_id": self.client_id}

    def _checked(self, token: str, keys: dict[str, Any], issuer: str) -> dict[str, Any]:
        try:
            published = jwt.PyJWKSet.from_dict(keys)
            key_id = jwt.get_unverified_header(token).get("kid")
            # A provider with a single key need not name it.
            [key] = [published[key_id]] if key_id else published.keys
            claims: dict[str, Any] = jwt.decode(
                token,
                key.key,
                ALGORITHMS,
                audience=self.client_id,
                issuer=issuer,
                leeway=LEEWAY_SECONDS,
                options={"require": ["iss", "sub", "aud", "exp", "iat", "nonce"]},
            )
        except (jwt.PyJWTError, KeyError, TypeError, ValueError) as error:
            raise FlowError(f"the ID token is not valid ({type(error).__name__})") from None
        if claims.get("azp", self.client_id) != self.client_id:
            raise FlowError("the ID token was given to another client")
        return claims


async def _ask(
    step: str, url: str, headers: Mapping[str, str], form: Mapping[str, str] | None = None
) -> dict[str, Any]:
    if not is_safe_address(url):
        raise ProviderError(f"{step} needs an HTTPS address")
    asked = {**headers, "Accept": "application/json"}
    try:
        async with asyncio.timeout(WAIT_SECONDS), new_client() as client:
            body = await download(client, url, asked, limit_of(MOST_BYTES), form)
        return msgspec.json.decode(body, type=dict[str, Any])
    except (OutboundError, TimeoutError, msgspec.DecodeError) as error:
        cause = str(error) if isinstance(error, OutboundError) else type(error).__name__
        # A code that is used or too old gets one of these from a provider that works.
        is_refused = form and isinstance(error, StatusError) and error.status in (400, 403)
        raise (FlowError if is_refused else ProviderError)(f"{step} failed ({cause})") from None
