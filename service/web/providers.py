"""What a sign-in and a launch share, while they take a browser through a provider."""

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.responses import Response

from service.access.code_flow import FlowError, Pending, ProviderError
from service.runtime.problems import ProblemError
from service.store.audit import events
from service.web.guards import Page
from service.web.launched import AGAIN
from service.web.visit import Visit

# For the provider to sign its user in.
PENDING_SECONDS = 600
# Each one makes the worker call the provider, and anyone can ask.
STEPS_FROM_AN_ADDRESS = parse("600 per minute")
_throttle = MovingWindowRateLimiter(MemoryStorage())


def step(page: Page) -> Page:
    """A `FlowError` gets a page, and an event about `visit.party`. Any session stays as it is."""

    async def step_page(visit: Visit) -> Response:
        what, again = ("launch", f" {AGAIN}") if visit.is_launched else ("sign-in", "")
        if not _throttle.hit(STEPS_FROM_AN_ADDRESS, what, visit.client_address):
            raise ProblemError(429, f"Too many {what} requests. Wait a minute, then try again.")
        try:
            return await page(visit)
        except FlowError as error:
            await visit.service.query(events.tally, f"{what}.refused", visit.party, str(error))
            is_down = isinstance(error, ProviderError)
            return visit.render(
                "error.html",
                502 if is_down else 403,
                heading=f"The {what} provider is not working"
                if is_down
                else f"The {what} was refused",
                message=f"The cause: {error}.{again} If this lasts, tell this service's operator.",
                retry=None if visit.is_launched else "/sign-in",
            )

    return step_page


def pending_in(cookie: str, visit: Visit) -> Pending:
    """Raises `FlowError` unless it was sealed for the visit's path and `state`."""
    found, state = visit.unseal(cookie, Pending, PENDING_SECONDS), visit.query_params.get("state")
    if found and found.state == state and found.redirect_uri.endswith(visit.url.path):
        return found
    raise FlowError("it is out of date, was not begun in this browser, or cookies are blocked")
