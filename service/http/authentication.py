"""The one way to ask who is calling: by an API key, an issuer's token, or a session."""

from starlette.requests import Request

from service.access import accounts
from service.access.budget import REQUEST_BYTES
from service.access.callers import Caller, CallerKind
from service.access.digests import digest_of
from service.access.keys import PREFIX
from service.http.problems import ProblemError
from service.http.requests import RequestState, hold, state_of

_MAKE_ONE = "The service's operator makes keys with `corisk keys add NAME`."
_UNKNOWN_KEY = f"This key is unknown or revoked. {_MAKE_ONE}"


class UnknownCallerError(ProblemError):
    """The request has no credentials of a kind that its route takes, or they are not accepted."""

    def __init__(self, detail: str) -> None:
        super().__init__(401, detail, headers={"WWW-Authenticate": "Bearer"})


async def caller_of(request: Request, *kinds: CallerKind) -> Caller:
    """The caller, who must be of one of these kinds: by default, an API key.

    Raises `UnknownCallerError`, or a 429 or a 503 for a caller who is over a limit.
    """
    state = state_of(request)
    if state.caller:
        return state.caller
    if "user" in kinds:
        caller = await _user(state, request.session.get("token"))
    else:
        scheme, _, credentials = state.headers.get(b"authorization", b"").partition(b" ")
        token = credentials.strip().decode("latin-1")
        if not token or scheme.lower() != b"bearer":
            raise UnknownCallerError(f"Send `Authorization: Bearer KEY`. {_MAKE_ONE}")
        if "issuer" in kinds and not token.startswith(PREFIX):
            caller = await _issuer(state, token, request.scope["path"])
        else:
            state.key_sha256 = digest = digest_of(token)
            caller = state.service.keys.in_use.get(digest) or await _new_key(state, token, digest)
    state.caller = caller
    state.service.rates.admit(caller)
    hold(request, REQUEST_BYTES)
    return caller


def require_key_in_use(state: RequestState) -> None:
    """For a request that has waited: its key may have been revoked since it began."""
    if state.key_sha256 and state.key_sha256 not in state.service.keys.in_use:
        raise UnknownCallerError(_UNKNOWN_KEY)


async def _new_key(state: RequestState, token: str, digest: str) -> Caller:
    keys = state.service.keys
    if token.startswith(PREFIX):
        await keys.refresh()  # it may have been added a moment ago
    if caller := keys.in_use.get(digest):
        return caller
    raise UnknownCallerError(_UNKNOWN_KEY)


async def _issuer(state: RequestState, token: str, path: str) -> Caller:
    if issuer := await state.service.query(state.service.issuers.verify, token, path):
        return Caller("issuer", issuer)
    raise UnknownCallerError("The token is not accepted.")


async def _user(state: RequestState, token: str | None) -> Caller:
    if token and (name := await state.service.query(accounts.user_of, token)):
        return Caller("user", name)
    raise UnknownCallerError("Sign in first.")
