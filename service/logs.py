"""One JSON object a line, on standard error. No line holds a patient's value or a secret."""

import asyncio
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import msgspec

current_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
# Our own lines give their fields as one dictionary: `log.info("event", {"model": name})`.
log = logging.getLogger("corisk")

# A pipe keeps a write of up to 4 KB whole, so workers' lines do not mix.
_LINES_IN_A_WRITE = 8
_WAIT_SECONDS = 0.05
_encode = msgspec.json.Encoder(enc_hook=str).encode


def configure(level: str) -> None:
    logging.basicConfig(handlers=[_Handler()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(level.upper())


def describe(error: BaseException) -> dict[str, object]:
    """What failed and where, without the error's text, which may quote what it failed on."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


class RequestLog:
    """A line for each request. Through `logging`, it would cost more than the prediction."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._is_on = log.isEnabledFor(logging.INFO)

    def add(self, fields: dict[str, object]) -> None:
        if self._is_on:
            if not self._lines:
                asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.flush)
            self._lines.append(_line("info", "request", fields))

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        for first in range(0, len(lines), _LINES_IN_A_WRITE):
            _write(b"".join(lines[first : first + _LINES_IN_A_WRITE]))


class _Handler(logging.Handler):
    """Leaves out the values that other libraries would fill into their messages."""

    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"logger": record.name}
        if record.name == log.name:
            fields = dict(record.args) if isinstance(record.args, dict) else {}
        if error := record.exc_info and record.exc_info[1]:
            fields |= describe(error)
        _write(_line(record.levelname.lower(), str(record.msg).partition("\n")[0], fields))


def _line(level: str, event: str, fields: dict[str, object]) -> bytes:
    request_id = current_request_id.get()
    line = {"time": datetime.now(UTC), "level": level, "event": event, "request_id": request_id}
    return _encode(line | fields) + b"\n"


def _write(lines: bytes) -> None:
    sys.stderr.buffer.write(lines)
    sys.stderr.buffer.flush()
