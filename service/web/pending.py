"""What a sign-in or a launch keeps, sealed in a cookie, while the browser is at the provider."""

from service.access.code_flow import FlowError, Pending
from service.web.visit import Visit

# For the provider to sign its user in.
PENDING_SECONDS = 600


def pending_in(cookie: str, visit: Visit) -> Pending:
    """Raises `FlowError` unless it was sealed for the visit's path and `state`."""
    found, state = visit.unseal(cookie, Pending, PENDING_SECONDS), visit.query_params.get("state")
    if found and found.state == state and found.redirect_uri.endswith(visit.url.path):
        return found
    raise FlowError("it is out of date, was not begun in this browser, or cookies are blocked")
