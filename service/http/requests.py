"""What every route needs from a request: who sent it, and its body within a limit."""

from typing import Any

import jiter
from starlette.requests import ClientDisconnect, Request

from service.core import Service
from service.http.problems import ProblemError


def service_of(request: Request) -> Service:
    service: Service = request.scope["corisk.service"]
    return service


def request_id(request: Request) -> str:
    identifier: str = request.scope["corisk.request_id"]
    return identifier


def bearer_token(request: Request) -> str | None:
    given: bytes = request.scope["corisk.headers"].get(b"authorization", b"")
    return given[7:].strip().decode("latin-1") or None if given[:7].lower() == b"bearer " else None


async def authenticate(request: Request) -> str:
    """The caller behind the request's API key, if it is within its rate."""
    service, key = service_of(request), bearer_token(request)
    caller = key and await service.keys.caller(key)
    if not caller:
        cause = "This key is unknown or revoked" if key else "Send `Authorization: Bearer KEY`"
        raise ProblemError(
            401,
            f"{cause}. The service's operator makes keys with `corisk keys add NAME`.",
            headers={"WWW-Authenticate": "Bearer"},
        )
    return admit(request, caller)


def admit(request: Request, caller: str) -> str:
    request.scope["corisk.caller"] = caller
    service_of(request).rates.admit(caller)
    return caller


async def read_json(request: Request, limit_bytes: int) -> Any:
    """Strict JSON. A repeated key is refused, since either value may be the one that was meant."""
    stated, size = int(request.scope["corisk.headers"].get(b"content-length", 0)), 0
    parts, has_more = [], True
    while has_more and stated <= limit_bytes and size <= limit_bytes:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        size, has_more = size + len(parts[-1]), message.get("more_body", False)
    if stated > limit_bytes or size > limit_bytes:
        raise ProblemError(413, f"The body is over this route's limit of {limit_bytes:,} bytes.")
    body = b"".join(parts).removeprefix(b"\xef\xbb\xbf")
    try:
        return jiter.from_json(
            body, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys"
        )
    except ValueError as error:
        # The parser's own words can quote the body, so only the place is passed on.
        reason, _, place = str(error).rpartition(" at line ")
        if reason.startswith("Detected duplicate key"):
            fault = "repeats a key: send each field once"
        elif reason.startswith("recursion limit"):
            fault = "is nested more than 200 deep: send flat records"
        else:
            fault = "is not UTF-8 JSON: check its syntax, and send null in place of NaN"
        raise ProblemError(422, f"At line {place}, the body {fault}.") from None
