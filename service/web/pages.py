"""What every page needs: its user, its form, and its template."""

from datetime import datetime
from functools import partial

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette_wtf import csrf_token

from schemas.evidence import METRIC_LABELS
from service.access import accounts
from service.http.requests import admit, service_of
from service.web.form import UNMEASURED
from service.wording import in_hundred, percent

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class SignInFirstError(Exception):
    pass


def _moment(iso_time: str) -> Markup:
    """In UTC, until the page's script puts it in the reader's own zone."""
    shown = datetime.fromisoformat(iso_time).strftime("%d %b %Y, %H:%M UTC")
    return Markup('<time datetime="{}">{}</time>').format(iso_time, shown)


_TEMPLATES = Environment(
    loader=PackageLoader("service.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals.update(UNMEASURED=UNMEASURED, METRIC_LABELS=METRIC_LABELS)
_TEMPLATES.filters.update(
    percent=percent,
    in_hundred=in_hundred,
    moment=_moment,
    thousands="{:,}".format,
    share="{:.1%}".format,
    sentence=lambda text: text[:1].upper() + text[1:],
)


def render(request: Request, template: str, status: int = 200, **context: object) -> Response:
    page = _TEMPLATES.get_template(template).render(
        user=request.scope.get("corisk.user"), csrf_token=partial(csrf_token, request), **context
    )
    return HTMLResponse(page, status, HEADERS)


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303, HEADERS)


def is_https(request: Request) -> bool:
    """Behind a proxy that ends TLS, the public address says what the browser uses."""
    public_url = service_of(request).settings.public_url or ""
    return request.url.scheme == "https" or public_url.startswith("https:")


async def signed_in(request: Request) -> str:
    """The user, as the audit log names them."""
    service, token = service_of(request), request.session.get("token")
    if not (token and (user := await service.query(accounts.user_of, token))):
        raise SignInFirstError
    request.scope["corisk.user"] = user
    return admit(request, f"user:{user}")


async def posted_texts(request: Request) -> dict[str, str]:
    return {key: text for key, text in (await request.form()).items() if isinstance(text, str)}
