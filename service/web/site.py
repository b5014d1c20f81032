"""The pages' addresses, and the protection that every one of them gets."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import wraps
from secrets import token_hex

from sqlalchemy import Engine, exc, select
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette_wtf import CSRFError, CSRFProtectMiddleware, csrf_protect

from schemas.errors import UserError
from service.access import accounts
from service.core import Service
from service.database.tables import secrets
from service.http.problems import ProblemError, as_problem
from service.web import assessing, browsing
from service.web.pages import SignInFirstError, is_https, redirect, render
from service.web.signing_in import SigningIn

Page = Callable[[Request], Awaitable[Response]]

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_FORM = "application/x-www-form-urlencoded"
_EXPIRED = "This form has expired, or cookies are blocked. Go back, reload the page and try again."
_NEEDS_HTTPS = "Passwords and patients need HTTPS. Ask this service's operator for that address."


def routes(service: Service) -> list[BaseRoute]:
    secret, signing_in = _signing_secret(service.database), SigningIn()
    protection = [
        Middleware(_Cookies, secret),
        Middleware(
            CSRFProtectMiddleware,
            csrf_secret=secret,
            csrf_time_limit=accounts.SESSION_SECONDS,
            # A proxy may change the Host header, so the token alone decides.
            csrf_ssl_strict=False,
        ),
    ]
    pages: list[tuple[str, str, Page]] = [
        ("GET", "/", browsing.home),
        ("GET POST", "/sign-in", signing_in.sign_in),
        ("POST", "/sign-out", signing_in.sign_out),
        ("GET POST", "/invitation/{token}", signing_in.accept_invitation),
        ("GET POST", "/models/{name}", assessing.assess),
        ("GET POST", "/models/{name}/example", assessing.assess_example),
        ("GET", "/models/{name}/report", browsing.report),
        ("GET", "/models/{name}/report.html", browsing.report_alone),
        ("GET", "/models/{name}/monitoring", browsing.monitoring),
        ("GET", "/results", assessing.recent),
        ("GET POST", "/results/{id}", assessing.result),
    ]
    return [
        *(
            _NamedRoute(
                path,
                _guarded(page),
                methods=methods.split(),
                middleware=protection,
                max_body_size=service.settings.max_record_bytes,
            )
            for methods, path, page in pages
        ),
        Mount("/static", StaticFiles(packages=[("service.web", "static")])),
    ]


class _NamedRoute(Route):
    """Names itself for the log and the metrics, as FastAPI's routes do."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self
        await super().handle(scope, receive, send)


class _Cookies:
    """The cookie is marked Secure wherever the browser would send such a one back."""

    def __init__(self, app: ASGIApp, secret: str) -> None:
        self._plain, self._secure = (
            SessionMiddleware(app, secret, name, max_age=None, https_only=secure)
            for name, secure in (("corisk", False), ("__Host-corisk", True))
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._secure if is_https(Request(scope)) else self._plain)(scope, receive, send)


def _guarded(page: Page) -> Page:
    protected: Page = csrf_protect(page)

    @wraps(page)
    async def guarded(request: Request) -> Response:
        try:
            if not is_https(request) and request.url.hostname not in _THIS_MACHINE:
                raise ProblemError(403, _NEEDS_HTTPS)
            is_form = request.headers.get("content-type", "").startswith(_FORM)
            if request.method == "POST" and not is_form:
                raise ProblemError(415, "This address takes its own form. Programs use /v1.")
            return await protected(request)
        except SignInFirstError:
            return redirect("/sign-in")
        except CSRFError:
            problem = ProblemError(403, _EXPIRED)
        except (ProblemError, UserError) as error:
            problem = as_problem(error)
        heading = problem.document()["title"]
        return render(
            request, "error.html", problem.status, heading=heading, message=problem.detail
        )

    return guarded


def _signing_secret(engine: Engine) -> str:
    """Kept in the database, so that every worker and replica signs alike."""
    with suppress(exc.IntegrityError), engine.begin() as connection:
        connection.execute(secrets.insert().values(name="web", value=token_hex(32)))
    with engine.connect() as connection:
        return str(connection.scalar(select(secrets.c.value).where(secrets.c.name == "web")))
