"""The protocol that uvicorn runs: each request takes the short way if it can."""

from starlette.requests import ClientDisconnect

from service.http.connections import Connection
from service.http.express import ExpressRequest, express_request
from service.http.heads import plain_head


class HttpProtocol(Connection):
    # A request on the short way whose body has not all come.
    _unfinished: ExpressRequest | None = None

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if rest := self._take_express(data):
            self._parse(rest)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if request := self._unfinished:
            self._unfinished = None
            request.set_exception(ClientDisconnect())

    def _take_express(self, data: bytes) -> bytes:
        """Takes what belongs to a request that goes the short way, and returns the rest."""
        request, start = self._unfinished, 0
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
            self._unfinished = request
        else:
            self._unfinished = None
            self._arrived += 1
            request.answer()
        return data[end:]
