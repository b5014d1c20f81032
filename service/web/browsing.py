"""The pages about models: the list, and each one's report."""

import re

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from schemas.errors import NotFoundError
from service.http.requests import service_of
from service.models import LoadedModel
from service.web.pages import HEADERS, PROVENANCES, TEMPLATES, render, served_model, signed_in

# A report comes from the registry, so it may run nothing and reach nothing.
_REPORT_HEADERS = HEADERS | {
    "Content-Security-Policy": "sandbox allow-downloads; default-src 'none'; "
    "style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
}
_BODY = re.compile(rb"<body[^>]*>")


async def home(request: Request) -> Response:
    """The served models by clinical question, with published equations first under each."""
    await signed_in(request)
    groups: dict[str | None, list[LoadedModel]] = {}
    for model in sorted(service_of(request).models.champions.values(), key=_place):
        groups.setdefault(model.card.definition.question, []).append(model)
    return render(request, "home.html", groups=groups)


async def report(request: Request) -> Response:
    """The report as a page of its own, which prints whole, under a bar that leads back."""
    model = await served_model(request)
    if not (document := model.stored.report):
        return render(request, "no_report.html", model=model)
    bar = TEMPLATES.get_template("report_bar.html").render(model=model).encode()
    start = body.end() if (body := _BODY.search(document)) else 0
    return HTMLResponse(document[:start] + bar + document[start:], headers=_REPORT_HEADERS)


async def report_alone(request: Request) -> Response:
    """The report's file. With `?save`, it is downloaded under its model's name and version."""
    model = await served_model(request)
    if not model.stored.report:
        raise NotFoundError("This version was registered without a report.")
    manner = "attachment" if "save" in request.query_params else "inline"
    name = {"Content-Disposition": f'{manner}; filename="{model.name}-v{model.version}.html"'}
    return HTMLResponse(model.stored.report, headers=_REPORT_HEADERS | name)


async def not_found(_: Request) -> Response:
    raise NotFoundError("There is no page at this address.")


def _place(model: LoadedModel) -> tuple[object, ...]:
    definition = model.card.definition
    provenance = list(PROVENANCES).index(model.card.provenance)
    return definition.question is None, definition.question or "", provenance, definition.title
