"""uvicorn's HTTP protocol, with limits on every client, and a short way for single predictions."""

import asyncio
import resource
import time
from functools import cache
from typing import cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.core import Service
from service.http.express import ExpressRequest, express_request
from service.http.heads import plain_head
from service.http.problems import MEDIA_TYPE, ProblemError
from service.observability import metrics

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 256
MAX_CONNECTIONS = 4096
# A client that moves this many bytes in a second has not kept the service waiting.
MIN_BYTES_A_SECOND = 10_000
_TICK_SECONDS = 1
# For the database, models, pages and the child process.
_SPARE_FILES = 128


@cache
def connection_limit() -> int:
    """How many connections a worker keeps open. It first asks the system for enough files."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + _SPARE_FILES
    if most != resource.RLIM_INFINITY:
        wanted = min(wanted, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    return max(wanted - _SPARE_FILES, wanted // 2)


class HttpProtocol(HttpToolsProtocol):
    """One connection. uvicorn itself sets no deadline on a client that has not been answered yet.

    The deadlines are checked once a second, so that a request pays nothing for them.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._service: Service = self.app_state["service"]
        # One whose body has not all come.
        self._express: ExpressRequest | None = None
        # How many requests have begun, have arrived whole, and had begun at the last tick.
        self._begun = self._arrived = self._seen = 0
        self._head_bytes = self._received = self._unsent = 0
        self._active_at, self._waited = time.monotonic(), 0.0
        self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)
        if len(self.connections) > connection_limit():
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if rest := self._take_express(data):
            self._head_bytes += len(rest)
            super().data_received(rest)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                limit = f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes."
                self.send_400_response(limit)

    def on_message_begin(self) -> None:
        self._begun += 1
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if len(self.pipeline) < MAX_PIPELINED:
            super().on_headers_complete()
        else:
            self._drop("pipelining")

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._arrived += 1
        super().on_message_complete()

    def _take_express(self, data: bytes) -> bytes:
        """Takes what belongs to a request that goes the short way, and returns the rest."""
        request, start = self._express, 0
        if not request:
            is_free = self._begun == self._arrived and not self.flow.write_paused
            is_free = is_free and (not self.cycle or self.cycle.response_complete)
            head = plain_head(data) if is_free else None
            if not (head and (request := express_request(self._service, head, self._reply))):
                return data
            self._unset_keepalive_if_required()
            self._begun += 1
            self.cycle, start = request, head.head_bytes  # type: ignore[assignment]
        end = start + request.head.body_bytes - len(request.body)
        request.body += data[start:end]
        if len(data) < end:
            self._express = request
        else:
            self._express = None
            self._arrived += 1
            request.answer()
        return data[end:]

    def _reply(self, status: int, headers: bytes, body: bytes, keep_alive: bool) -> None:
        """Sends a whole reply in one packet. Each of the `headers` ends its line."""
        if self.transport.is_closing():
            return
        for name, value in self.server_state.default_headers:
            headers += b"%b: %b\r\n" % (name, value)
        if not keep_alive:
            headers += b"connection: close\r\n"
        self.transport.write(
            b"%b%bcontent-length: %d\r\n\r\n%b" % (STATUS_LINE[status], headers, len(body), body)
        )
        if not keep_alive:
            self.transport.close()
        elif self.pipeline:
            self.on_response_complete()

    @property
    def _is_arriving(self) -> bool:
        return self._begun > self._arrived and not self.flow.read_paused

    @property
    def _is_being_answered(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete and not self._is_arriving

    def _tick(self) -> None:
        self._timer = self.loop.call_later(_TICK_SECONDS, self._tick)
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        moved = self._received + abs(self._unsent - unsent)
        self._received, self._unsent = 0, unsent
        if self._begun > self._seen or (self._is_being_answered and not unsent):
            self._seen, self._active_at, self._waited = self._begun, now, 0
        elif unsent or self._is_arriving or not self.cycle:
            self._waited = max(0, self._waited + _TICK_SECONDS - moved / MIN_BYTES_A_SECOND)
            if self._waited >= self._service.settings.client_seconds:
                self._time_out()
        elif now - self._active_at > self.timeout_keep_alive:
            self.transport.close()

    def _time_out(self) -> None:
        cycle = self.cycle
        has_a_reply = cycle and cycle.scope is self.scope and cycle.response_started
        if self._is_arriving and not has_a_reply:
            problem = ProblemError(408, "The request came too slowly: send it again.")
            self._reply(408, b"content-type: %b\r\n" % MEDIA_TYPE.encode(), problem.body(), False)
        self._drop("slow")

    def _make_room(self) -> None:
        """Drops the connection that has waited longest, and first of all a silent one."""
        others = cast(set[HttpProtocol], self.connections - {self})
        waiting = (other for other in others if not other._is_being_answered)
        oldest = min(waiting, key=lambda c: (bool(c.cycle), c._active_at), default=self)
        oldest._drop("full")

    def _drop(self, cause: str) -> None:
        metrics.dropped_connections.labels(cause).inc()
        self.connections.discard(self)
        self.transport.abort()
