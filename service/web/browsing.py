"""The pages about models: the list, and each one's report and monitoring."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from schemas.errors import NotFoundError, UserError
from service.http.requests import service_of
from service.models import LoadedModel
from service.monitoring import monitor
from service.web.pages import HEADERS, render, signed_in

# A report comes from the registry, so it may run nothing and reach nothing.
_REPORT_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


async def model_in_path(request: Request) -> LoadedModel:
    await signed_in(request)
    try:
        return await service_of(request).models.get(request.path_params["name"])
    except NotFoundError:
        raise NotFoundError("No model of that name is served.") from None


async def home(request: Request) -> Response:
    await signed_in(request)
    champions = service_of(request).models.champions
    return render(request, "home.html", models=[champions[name] for name in sorted(champions)])


async def report(request: Request) -> Response:
    model = await model_in_path(request)
    return render(request, "report.html", model=model, has_report=bool(model.stored.report))


async def report_alone(request: Request) -> Response:
    model = await model_in_path(request)
    if not model.stored.report:
        raise NotFoundError("This version was registered without a report.")
    headers = HEADERS | {"Content-Security-Policy": _REPORT_POLICY}
    return HTMLResponse(model.stored.report, headers=headers)


async def monitoring(request: Request) -> Response:
    service, model = service_of(request), await model_in_path(request)
    rival = None
    with suppress(UserError):  # the champion's figures need no registry
        rival = await service.models.challenger(model.name)
    champion = model.version, model.scorer
    challenger = (rival.version, rival.scorer) if rival and rival is not model else None
    result = await service.query(monitor, service.models.card_of, champion, challenger)
    return render(request, "monitoring.html", model=model, result=result)
