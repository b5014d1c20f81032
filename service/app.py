"""Puts the routes around one running service."""

from collections.abc import Sequence
from functools import lru_cache, partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi_offline import FastAPIOffline
from starlette.middleware import Middleware
from starlette.routing import Router
from starlette.types import ASGIApp

from service.api import models, pathways, predict, predictions, probes
from service.api.openapi import describe_api
from service.core import Service
from service.ehr import fhir
from service.ehr.adapters import HealthRecords
from service.ehr.hooks import routes as hooks
from service.http.gateway import Gateway, answering_errors
from service.runtime import logs
from service.runtime.allocator import limit_kept_memory
from service.settings import ServiceSettings
from service.web import site

DESCRIPTION = """Calibrated, explained coronary risk predictions.

Press **Authorize** and enter your key, then open a model and press **Try it out**.
A record must hold the model's required fields, and may hold any other field of its dataset.
`null` means "not measured". Every answer is stored in an audit log before it is sent."""


def create_app(middleware: Sequence[Middleware] = ()) -> ASGIApp:
    """The whole service, set up from the environment. `middleware` sees every route's requests."""
    limit_kept_memory()
    settings = ServiceSettings()
    logs.configure(settings.log_level)
    service = Service(settings)
    app = FastAPIOffline(
        title="corisk",
        version=version("corisk"),
        description=DESCRIPTION,
        redoc_url=None,
        # Swagger's page would otherwise send this service's address to its maker's validator.
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        # OpenTelemetry's hooks can see request bodies.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        middleware=middleware,
        redirect_slashes=False,
    )
    app.state.health_records = HealthRecords(settings)
    site.bar_frames(app.router.routes)
    for module in (predict, pathways, models, predictions, fhir, hooks, probes):
        app.include_router(module.router)
    app.router.routes += site.routes(service)
    app.build_middleware_stack = partial(_layers, app, service)  # type: ignore[method-assign]
    describe = lru_cache(1)(partial(describe_api, app))
    app.openapi = lambda: describe(service.models.answering)  # type: ignore[method-assign]
    return Gateway(hooks.with_cors(app, settings), service)


def _layers(app: FastAPI, service: Service) -> ASGIApp:
    """FastAPI's own would handle errors and limit bodies, which the gateway and the routes do."""
    layers: ASGIApp = Router(
        predict.ONE_RECORD,
        redirect_slashes=False,
        default=AsyncExitStackMiddleware(app.router),
        lifespan=lambda _: service.running(),
    )
    if app.user_middleware or service.settings.cds_origins:  # they must see an error's reply too
        layers = answering_errors(layers)
    for kind, arguments, options in reversed(app.user_middleware):
        layers = kind(layers, *arguments, **options)
    return layers
