"""The pages' addresses."""

import hmac
from base64 import urlsafe_b64encode
from contextlib import suppress
from functools import partial
from secrets import token_hex

from cryptography.fernet import Fernet
from sqlalchemy import Engine, exc, select
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette_wtf import CSRFProtectMiddleware

from service.core import Service
from service.store.database.tables import secrets
from service.web import assessing, browsing, launched, launching, monitoring, results, signing_in
from service.web.guards import Page, guarded, protected, resumable
from service.web.providers import step
from service.web.single_sign_on import CALLBACK, START, SingleSignOn
from service.web.visit import Visit, is_https

_FOR_PROGRAMS = ("/v1/", "/cds-services/")


def routes(service: Service) -> list[BaseRoute]:
    """They go after the API's, since the last one takes every other address from a browser."""
    settings, secret = service.settings, _signing_secret(service.database)
    cipher = Fernet(urlsafe_b64encode(hmac.digest(secret.encode(), b"sealed", "sha256")))
    cookies, launcher = Middleware(_Cookies, secret), launching.Launching(settings)
    # A token lasts until another user signs in, since sessions have their own limits. A proxy may
    # change the Host header, so the token alone decides.
    tokens = Middleware(
        CSRFProtectMiddleware, csrf_secret=secret, csrf_time_limit=None, csrf_ssl_strict=False
    )

    def made(
        methods: str, path: str, page: Page, *layers: Middleware, kind: type[Route] = Route
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            request.scope["route"] = own  # for the log and the metrics, as FastAPI's routes do
            return await page(Visit(request, cipher))

        most = settings.max_record_bytes
        own = kind(path, endpoint, methods=methods.split(), middleware=layers, max_body_size=most)
        return own

    def route(methods: str, path: str, page: Page) -> Route:
        return made(methods, path, guarded(page), cookies, tokens)

    def framed(methods: str, path: str, page: Page) -> Route:
        return made(methods, path, launched.framed(guarded(page), settings.frame_ancestors), tokens)

    def form(path: str, page: Page) -> Route:
        return route("GET POST", path, resumable(page))

    provider = SingleSignOn(settings) if settings.has_provider else None
    through_provider = {START: provider.start, CALLBACK: provider.finish} if provider else {}
    return [
        route("GET", "/", browsing.home),
        *(route("GET", path, step(page)) for path, page in through_provider.items()),
        route("GET POST", "/sign-in", protected(signing_in.sign_in)),
        route("POST", "/sign-out", protected(signing_in.sign_out, trusts_browser=True)),
        route("GET POST", "/invitation/{token}", protected(signing_in.accept_invitation)),
        form("/models/{name}", partial(assessing.with_model, "care")),
        form("/models/{name}/example", partial(assessing.with_model, "example")),
        route("GET", "/models/{name}/report", browsing.report),
        route("GET", "/models/{name}/report.html", browsing.report_alone),
        route("GET", "/models/{name}/validations/{id}", browsing.validation),
        route("GET", "/models/{name}/monitoring", monitoring.page),
        route("GET", "/pathways/{name}/monitoring", monitoring.pathway_page),
        form("/pathways/{name}", partial(assessing.with_pathway, "care")),
        form("/pathways/{name}/example", partial(assessing.with_pathway, "example")),
        form("/results", results.recent),
        form("/results/{id}", results.result),
        framed("GET", "/launch", step(launcher.start)),
        framed("GET", launching.CALLBACK, step(launcher.finish)),
        framed("GET POST", "/launch/{launch}", launched.in_launch(launched.form)),
        framed("GET POST", "/launch/{launch}/results/{id}", launched.in_launch(results.result)),
        framed("POST", "/launch/{launch}/end", launched.in_launch(launched.end)),
        Mount(
            "/static",
            StaticFiles(packages=[("service.web", "static"), ("scoring.plots", "static")]),
        ),
        made(
            "GET",
            "/{other:path}",
            guarded(browsing.not_found),
            cookies,
            tokens,
            kind=_BrowsersRoute,
        ),
    ]


def bar_frames(routes: list[BaseRoute]) -> None:
    """For the API's documentation, whose pages FastAPI makes."""

    async def unframed(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_barred(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = "frame-ancestors 'none'"
            await send(message)

        await app(scope, receive, send_barred)

    for route in routes:
        if isinstance(route, Route):
            route.app = partial(unframed, route.app)


class _BrowsersRoute(Route):
    """Matches only a browser's visit, so that programs still get a problem document."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        is_visit = scope.get("method") == "GET" and not scope["path"].startswith(_FOR_PROGRAMS)
        if is_visit and "text/html" in Request(scope).headers.get("accept", ""):
            return super().matches(scope)
        return Match.NONE, {}


class _Cookies:
    """The cookie is marked Secure wherever the browser would send such a one back."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._plain, self._secure = (
            SessionMiddleware(app, secret, name, max_age=None, https_only=secure)
            for name, secure in (("corisk", False), ("__Host-corisk", True))
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._secure if is_https(Request(scope)) else self._plain)(scope, receive, send)


def _signing_secret(engine: Engine) -> str:
    """Kept in the database, so that every worker and replica signs alike."""
    with suppress(exc.IntegrityError), engine.begin() as connection:
        connection.execute(secrets.insert().values(name="web", value=token_hex(32)))
    with engine.connect() as connection:
        return str(connection.scalar(select(secrets.c.value).where(secrets.c.name == "web")))
