"""Signing in through the site's OpenID Connect provider."""

import re
from collections.abc import Collection
from typing import Any

from starlette.responses import Response

from schemas.errors import UserError
from service.access import accounts
from service.access.code_flow import Client, FlowError, Pending
from service.ehr.adapters import base_url_of
from service.settings import ServiceSettings
from service.web.providers import PENDING_SECONDS, pending_in
from service.web.signing_in import LONGEST_RETURN, start_session
from service.web.visit import Visit, is_https, redirect

START, CALLBACK = "/sign-in/oidc", "/sign-in/oidc/callback"
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class SingleSignOn:
    """Made as the service starts, without calling the provider."""

    def __init__(self, settings: ServiceSettings) -> None:
        issuer, client_id = settings.oidc_issuer, settings.oidc_client_id
        if not (issuer and client_id and settings.oidc_admit):
            raise UserError(
                "Signing in through a provider needs all of CORISK_OIDC_ISSUER, "
                "CORISK_OIDC_CLIENT_ID and CORISK_OIDC_ADMIT."
            )
        discovery = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        self._client = Client(discovery, client_id, settings.oidc_client_secret, issuer=issuer)
        self._settings, self._issuer = settings, issuer

    async def start(self, visit: Visit) -> Response:
        """Each sign-in has a cookie of its own, so that tabs do not undo each other."""
        visit.party, to = self._issuer, visit.query_params.get("to", "")
        to = to if _OWN_PATH.fullmatch(to) and len(to) <= LONGEST_RETURN else "/"
        # A user whose form waits in another tab is led nowhere.
        to = "" if "waiting" in visit.query_params else to
        pending = Pending(base_url_of(visit) + CALLBACK, to)
        url = await self._client.authorize_url(pending, scope=self._settings.oidc_scopes)
        return _with_cookie(visit, redirect(url), pending.state, visit.seal(pending))

    async def finish(self, visit: Visit) -> Response:
        query, state = visit.service.query, visit.query_params.get("state", "")
        visit.party = issuer = self._issuer
        pending = pending_in(visit.cookies.get(_cookie_name(visit, state), ""), visit)
        _, claims = await self._client.redeem(pending, visit.query_params.get("code"))
        label = str(claims.get("name") or claims.get("preferred_username") or claims["sub"])
        visit.party = accounts.name_for(issuer, claims["sub"], label)
        require_admission(claims, self._settings.oidc_claim, self._settings.oidc_admit)
        if not (name := await query(accounts.account_of, issuer, claims["sub"], label)):
            raise FlowError("your account here is disabled")
        visit.session["return_to"] = pending.kept
        start_session(visit, name, await query(accounts.admit, name, issuer))
        to = visit.session.pop("return_to", "/")
        return _with_cookie(
            visit, redirect(to) if to else visit.render("signed_in.html"), state, ""
        )


def require_admission(claims: dict[str, Any], name: str, admitting: Collection[str]) -> None:
    """Raises `FlowError`. Dots in `name` lead into objects, unless a claim has that very name."""
    path = [name] if name in claims else name.split(".")
    held: Any = claims
    for key in path:
        held = held.get(key) if isinstance(held, dict) else None
    if held is None:
        raise FlowError(f"the ID token has no claim {name}")
    if not any(value in admitting for value in (held if isinstance(held, list) else [held])):
        raise FlowError(f"your claim {name} holds no value that admits you")


def _cookie_name(visit: Visit, state: str) -> str:
    return f"{'__Host-' if is_https(visit) else ''}corisk-sign-in-{state}"


def _with_cookie(visit: Visit, response: Response, state: str, value: str) -> Response:
    """An empty value removes it."""
    name, seconds = _cookie_name(visit, state), PENDING_SECONDS if value else 0
    response.set_cookie(name, value, seconds, secure=is_https(visit), httponly=True)
    return response
