"""One JSON object a line, on standard error. No line holds a patient's value or a secret."""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson
import structlog
from structlog.typing import EventDict, FilteringBoundLogger

current_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
log: FilteringBoundLogger = structlog.get_logger()


def configure(level: str) -> None:
    structlog.configure(
        processors=[_render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def describe(error: BaseException) -> dict[str, object]:
    """What failed and where, without the error's text, which may quote what it failed on."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


def _render(_: object, level: str, event: EventDict) -> bytes:
    line = {"time": datetime.now(UTC), "level": level, **event}
    if request_id := current_request_id.get():
        line["request_id"] = request_id
    return orjson.dumps(line, default=str)


class _Libraries(logging.Handler):
    """Passes on other libraries' warnings, leaving out the values that they would fill in."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        write = log.error if record.levelno >= logging.ERROR else log.warning
        first_line = str(record.msg).partition("\n")[0]
        write(first_line, logger=record.name, **(describe(error) if error else {}))
