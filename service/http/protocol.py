"""uvicorn's HTTP protocol, with a limit on headers and with small replies sent in one packet."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024


class _JoiningTransport:
    """Holds a successful reply's headers until its body comes, which halves the system calls."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.held = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if held := self.held:
            self.held = b""
            self._transport.write(held + data)
        elif data.startswith(b"HTTP/1.1 200"):
            self.held = data
        else:
            self._transport.write(data)

    def close(self) -> None:
        if not self.is_closing():
            self.write(b"")
        self._transport.close()


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._joining, self._head_bytes = _JoiningTransport(transport), 0
        super().connection_made(cast(asyncio.Transport, self._joining))

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_in_head = self.cycle is None or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + len(data) if is_in_head else 0
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def on_response_complete(self) -> None:
        if self._joining.held and not self.transport.is_closing():  # a reply to HEAD has no body
            self._joining.write(b"")
        super().on_response_complete()
