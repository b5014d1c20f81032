"""A request for a page, with what every page needs: its user, what was posted, and its template."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from cryptography.fernet import Fernet, InvalidToken
from msgspec import DecodeError
from msgspec.json import decode, encode
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette_wtf import CSRFError, csrf_protect, csrf_token

from schemas.errors import NotFoundError
from schemas.pathway import pathway_names
from service.access import accounts
from service.http.authentication import caller_of
from service.http.requests import service_of, state_of
from service.models import Loaded, LoadedModel, LoadedPathway
from service.runtime.callers import Caller
from service.store.launches import Launch
from service.web.templating import TEMPLATES
from service.web.units import Units

POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors {}"
HEADERS = {
    "Content-Security-Policy": POLICY.format("'none'"),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# The cause is for the operator, and means nothing to a clinician.
UNAVAILABLE = "The service cannot answer just now. Try again, and tell its operator if this lasts."
_NEVER_KEPT = ("csrf_token", "name", "password", "again", "resume")

Sealed = TypeVar("Sealed")


class Interruption(NamedTuple):
    """Why a posted form is shown again, with its values, and not acted on."""

    status: int
    message: str


class Visit(Request):
    """The guards fill in its attributes before a page sees it."""

    # Whether the page is a launch's, and that launch once it is found.
    is_launched = False
    launch: Launch | None = None
    interruption: Interruption | None = None
    # The provider, or the user whom it has vouched for, as far as a sign-in or a launch has come.
    party = "an unknown server"

    def __init__(self, request: Request, cipher: Fernet) -> None:
        super().__init__(request.scope, request.receive)
        self.service, self._cipher = service_of(request), cipher
        self.posted: dict[str, str] = {}

    @property
    def own_address(self) -> str:
        """The path and query, as the browser wrote them."""
        path, query = self.scope["raw_path"].decode("latin-1"), self.url.query
        return f"/{path.lstrip('/')}{'?' if query else ''}{query}"

    @property
    def client_address(self) -> str:
        return self.client.host if self.client else ""

    @property
    def results_at(self) -> str:
        return f"{self.launch.path if self.launch else ''}/results"

    @property
    def pathways(self) -> list[LoadedPathway]:
        """Those that can answer, with the site's own first."""
        served = (each for each in self.service.models.pathways.values() if not each.fault)
        return sorted(served, key=lambda p: (p.name in pathway_names(), p.card.definition.title))

    async def signed_in(self) -> Caller:
        """The user. Raises `UnknownCallerError`, which leads to the sign-in page."""
        return await caller_of(self, "user")

    async def model(self, name: str | None = None) -> LoadedModel:
        """For a user, the version in service of a model: by default, of the one in the path."""
        await self.signed_in()
        try:
            return await self.service.models.get(name or self.path_params["name"])
        except NotFoundError:
            raise NotFoundError("No model of that name is served.") from None

    async def pathway(self) -> LoadedPathway:
        """For a user, the version in service of the pathway in the path."""
        await self.signed_in()
        try:
            return await self.service.models.pathway(self.path_params["name"])
        except NotFoundError:
            raise NotFoundError("No pathway of that name is served.") from None

    async def units_for(self, model: Loaded) -> Units:
        """The user's choice of units."""
        chosen = await self.service.query(accounts.units_of, (await self.signed_in()).name)
        return Units(model.card.definition, chosen)

    async def read_posted(self) -> None:
        """With the form that was waiting, whose `owner` nothing posted beside it can replace."""
        self.posted = {key: str(text) for key, text in (await self.form()).items()}
        self.posted |= self.unseal(self.posted.pop("sealed", ""), dict[str, str]) or {}

    async def has_token(self) -> bool:
        """False for a posted form that lacks this browser's CSRF token."""
        try:
            # The library offers its check only as a decorator.
            await csrf_protect(Request.form)(self)
        except CSRFError:
            return False
        return True

    def waiting_form(self) -> str:
        """What was posted, sealed, for a page that must send it again and that anyone may read."""
        kept = {key: text for key, text in self.posted.items() if key not in _NEVER_KEPT}
        return self.seal(kept) if kept else ""

    def seal(self, content: object) -> str:
        return self._cipher.encrypt(encode(content)).decode()

    def unseal(self, text: str, kind: type[Sealed], seconds: int | None = None) -> Sealed | None:
        """None unless this service sealed it, at most so long ago."""
        with suppress(InvalidToken, DecodeError):
            return decode(self._cipher.decrypt(text.encode(), seconds), type=kind)
        return None

    def render(self, template: str, status: int = 200, **context: object) -> Response:
        """The template as a page. It gets this `visit`, and the user and the forms' token."""
        caller = state_of(self).caller
        page = TEMPLATES.get_template(template).render(
            context,
            visit=self,
            launch=self.launch,
            user=caller and caller.name,
            csrf_token=partial(csrf_token, self),
        )
        return HTMLResponse(page, status, HEADERS)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303, HEADERS)


def is_https(request: Request) -> bool:
    """Behind a proxy that ends TLS, the public address says what the browser uses."""
    public_url = service_of(request).settings.public_url or ""
    return request.url.scheme == "https" or public_url.startswith("https:")
