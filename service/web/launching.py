"""SMART's EHR launch: from the health record's link to a launch that is open."""

import re
from typing import Any

from starlette.responses import Response

from schemas.errors import NotFoundError, RefusedError
from schemas.pathway import pathway_names
from service.access import accounts
from service.access.code_flow import Client, FlowError, Pending, ProviderError, SigningKey
from service.ehr.adapters import base_url_of
from service.ehr.servers import Server
from service.ehr.whole_chart import RESOURCES, WholeChart, fetch_chart
from service.http.requests import state_of
from service.models import Loaded
from service.runtime.callers import Caller
from service.settings import ServiceSettings, SmartServer
from service.store import launches
from service.store.launches import Launch
from service.web.launched import cookie_of, served, with_cookie
from service.web.providers import PENDING_SECONDS, pending_in
from service.web.visit import Visit, redirect

CALLBACK = "/launch/callback"
DEFAULT_PATHWAY = "esc-lipids"
LONGEST_LAUNCH_TOKEN = 8_000
_PRACTITIONER = re.compile(r"(.*/)?Practitioner(Role)?/[^/]+(/_history/[^/]+)?")
_TOKEN = re.compile(r"[!-~]{1,16384}")


class Launching:
    """Made once, as the service starts. Raises `UserError` if a key cannot be used."""

    def __init__(self, settings: ServiceSettings) -> None:
        self._listed = settings.launching_servers
        self._clients = {base: _client(base, each) for base, each in self._listed.items()}

    async def start(self, visit: Visit) -> Response:
        iss, token = (visit.query_params.get(name, "") for name in ("iss", "launch"))
        client = self._client_of(visit, base := iss.rstrip("/"))
        if not 0 < len(token) <= LONGEST_LAUNCH_TOKEN:
            raise FlowError("the address has no usable `launch`")
        # Oracle Health drops a wildcard, so each resource is named.
        access = "rs" if self._listed[base].scopes == "v2" else "read"
        scope = " ".join(["launch openid fhirUser", *(f"patient/{r}.{access}" for r in RESOURCES)])
        pending = Pending(base_url_of(visit) + CALLBACK, base)
        url = await client.authorize_url(pending, scope=scope, launch=token, aud=iss)
        return with_cookie(redirect(url), pending.state, visit.seal(pending), PENDING_SECONDS)

    async def finish(self, visit: Visit) -> Response:
        """The access token lasts no longer than this request. The state becomes the launch's id."""
        pending = pending_in(cookie_of(visit, visit.query_params.get("state", "")), visit)
        client = self._client_of(visit, base := pending.kept)
        reply, claims = await client.redeem(pending, visit.query_params.get("code"))
        state_of(visit).caller = user = await _practitioner(visit, claims)
        visit.party = f"{user.name} at {base}"
        token, patient = (str(reply.get(key) or "") for key in ("access_token", "patient"))
        if not (_TOKEN.fullmatch(token) and patient):
            raise FlowError("the health record gave no patient, or no access token")
        try:
            model = served(visit, str(reply.get("appContext") or _usual(visit)))
            chart = await fetch_chart(visit, Server(base), token, patient, model)
        except NotFoundError:
            raise FlowError("the pathway or model to open is not served") from None
        except RefusedError as error:
            rules = ", ".join(sorted({problem.rule for problem in error.problems}))
            raise ProviderError(f"this patient's chart could not be read ({rules})") from None
        launch = _launch_of(chart, pending.state, user.name, model)
        key = await visit.service.query(launches.begin, launch, base)
        return with_cookie(redirect(launch.path), launch.id, key, launches.LIFE_SECONDS)

    def _client_of(self, visit: Visit, base: str) -> Client:
        if base not in self._clients:
            raise FlowError("CORISK_SMART_SERVERS does not list the server")
        visit.party = base
        return self._clients[base]


def _client(base: str, listed: SmartServer) -> Client:
    return Client(
        f"{base}/.well-known/smart-configuration",
        listed.client_id,
        listed.client_secret,
        SigningKey.read(listed.private_key, listed.key_id or "") if listed.private_key else None,
        listed.issuer,
        # Without it, Epic may name another app's endpoints.
        {"Epic-Client-ID": listed.client_id},
    )


async def _practitioner(visit: Visit, claims: dict[str, Any]) -> Caller:
    if not _PRACTITIONER.fullmatch(str(claims.get("fhirUser"))):
        raise FlowError("its user is not a practitioner")
    label = str(claims.get("name") or claims["sub"])
    name = await visit.service.query(accounts.account_of, claims["iss"], claims["sub"], label)
    if name is None:
        raise FlowError("its user's account is disabled")
    return Caller("user", name)


def _usual(visit: Visit) -> str:
    own = (each.name for each in visit.pathways if each.name not in pathway_names())
    return visit.service.settings.smart_opens or next(own, DEFAULT_PATHWAY)


def _launch_of(chart: WholeChart, launch_id: str, user: str, opens: Loaded) -> Launch:
    filled, found, fields = chart.filled, chart.filled.values, opens.card.definition.accepted
    # A clinician can settle a question whose records did not arrive, but the patient may never have
    # had a measurement, such as a calcium score.
    answerable = (gap for gap in filled.gaps if gap.was_retrieved or fields[gap.field].labels)
    return Launch(
        launch_id,
        user,
        opens.name,
        filled.subject,
        chart.name or "No name in the chart",
        chart.birth_date or "on a date that the chart lacks",
        filled.is_dead,
        filled.is_outside_population,
        {name: each.value for name, each in found.items()},
        {name: " ".join([f"Chart: {each.origin}.", *each.notes]) for name, each in found.items()},
        {gap.field: gap.reason for gap in filled.gaps},
        [gap.field for gap in answerable if gap.is_doubt],
    )
