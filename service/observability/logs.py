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
_BYTES_IN_A_WRITE = 4096
_WAIT_SECONDS = 0.05
_encoder = msgspec.json.Encoder(enc_hook=str)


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


class _Line(msgspec.Struct, gc=False):
    time: datetime
    level: str
    event: str
    request_id: str | None


class _RequestLine(_Line):
    method: str
    route: str
    status: int
    ms: float
    caller: str | None


class RequestLog:
    """A line for each request. Through `logging`, it would cost more than the prediction."""

    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._is_on = log.isEnabledFor(logging.INFO)

    def add(
        self,
        request_id: str,
        method: str,
        route: str,
        status: int,
        seconds: float,
        caller: str | None,
    ) -> None:
        if self._is_on:
            if not self._lines:
                asyncio.get_running_loop().call_later(_WAIT_SECONDS, self.flush)
            now, ms = datetime.now(UTC), int(seconds * 1e5) / 100
            self._lines.append(
                _RequestLine(now, "info", "request", request_id, method, route, status, ms, caller)
            )

    def flush(self) -> None:
        text, self._lines = _encoder.encode_lines(self._lines), []
        start = 0
        while start < len(text):
            end = text.rfind(b"\n", start, start + _BYTES_IN_A_WRITE) + 1 or len(text)
            _write(text[start:end])
            start = end


class _Handler(logging.Handler):
    """Leaves out the values that other libraries would fill into their messages."""

    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"logger": record.name}
        if record.name == log.name:
            fields = dict(record.args) if isinstance(record.args, dict) else {}
        if error := record.exc_info and record.exc_info[1]:
            fields |= describe(error)
        event = str(record.msg).partition("\n")[0]
        line = _Line(datetime.now(UTC), record.levelname.lower(), event, current_request_id.get())
        _write(_encoder.encode_lines([msgspec.structs.asdict(line) | fields]))


def _write(lines: bytes) -> None:
    sys.stderr.buffer.write(lines)
    sys.stderr.buffer.flush()
