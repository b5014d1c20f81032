"""The key check as a FastAPI dependency, so that OpenAPI shows it."""

from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from service.api.parameters import reference
from service.http.problems import MEDIA_TYPE
from service.http.requests import authenticate

SCHEME = "key"
_bearer = HTTPBearer(
    scheme_name=SCHEME, description="A key from `corisk keys add NAME`.", auto_error=False
)
_CAUSES = {
    400: "The X-Request-ID header cannot be used.",
    401: "No key, or an unknown or revoked one.",
    404: "No such model, version or prediction.",
    409: "The pinned version is damaged.",
    413: "The body or the batch is too large.",
    422: "A rule is broken. `errors` names each field, rule and remedy.",
    429: "Too many requests from this key.",
    503: "The audit log or the registry cannot be reached. Nothing was answered.",
}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    str(status): {
        "description": cause,
        "content": {MEDIA_TYPE: {"schema": reference("ProblemDocument")}},
    }
    for status, cause in _CAUSES.items()
}


async def _caller(request: Request, _: Annotated[object, Depends(_bearer)]) -> str:
    return await authenticate(request)


NEEDS_KEY = Depends(_caller)
Caller = Annotated[str, NEEDS_KEY]
