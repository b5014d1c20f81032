"""Which of the service's parts are failing."""

from collections.abc import Iterator
from contextlib import contextmanager

from schemas.errors import UnavailableError, UserError
from schemas.text.messages import for_shell
from service.runtime import metrics
from service.runtime.logs import describe, log


class Health:
    """Each failure is counted. It is logged when it begins or its cause changes, and when it ends.

    `causes` holds a sentence for each failing part, which quotes no patient's value.
    """

    def __init__(self) -> None:
        self.causes: dict[str, str] = {}

    def note(self, part: str, error: Exception) -> None:
        metrics.failures.labels(part).inc()
        foreseen = isinstance(error, UserError)
        cause = for_shell(error) if foreseen else type(error).__name__
        if self.causes.get(part) != cause:
            log.error(f"{part} unavailable", {"cause": cause} if foreseen else describe(error))
        self.causes[part] = cause

    def clear(self, part: str) -> None:
        if self.causes.pop(part, None):
            log.warning(f"{part} available again")

    @contextmanager
    def watching(self, part: str) -> Iterator[None]:
        """The part is failing if the block raises `UnavailableError`, and well if it succeeds."""
        try:
            yield
        except UnavailableError as error:
            self.note(part, error)
            raise
        self.clear(part)
