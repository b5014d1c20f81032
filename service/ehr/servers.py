"""The FHIR servers that the operator has listed, which are the only ones ever called."""

from collections.abc import Iterable
from contextlib import suppress

import httpx

from schemas.errors import UserError


class Server:
    """A FHIR server's base URL. Raises `ValueError` if it is not a plain HTTP address."""

    def __init__(self, base: str) -> None:
        try:
            self.url = url = httpx.URL(base.rstrip("/") + "/")
        except httpx.InvalidURL:
            raise ValueError from None
        if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
            raise ValueError

    def within(self, link: str) -> httpx.URL | None:
        """The link as a whole URL, if it leads to this server and stays under its base.

        >>> server = Server("https://a.example/fhir")
        >>> str(server.within("Patient/1")), server.within("https://a.example/fhir2/Patient")
        ('https://a.example/fhir/Patient/1', None)
        """
        try:
            url = self.url.join(link)
        except (httpx.InvalidURL, ValueError):
            return None
        # Servers differ in which encodings of a step upwards they honour, so none is sent.
        is_plain = not (url.userinfo or any(each in url.path for each in ("..", "\\", "%")))
        is_here = (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)
        return url if is_plain and is_here and f"{url.path}/".startswith(self.url.path) else None


class ListedServers:
    """Raises `UserError` for an address that cannot be used."""

    def __init__(self, bases: Iterable[str]) -> None:
        try:
            self._servers = {server.url: server for server in map(Server, bases)}
        except ValueError:
            raise UserError(
                "In CORISK_CDS_FHIR_SERVERS, give each server's base URL, such as "
                "https://record.example.org/fhir/R4, without a password or a query."
            ) from None

    def find(self, base: str) -> Server | None:
        """The listed server that a call's `fhirServer` names, if any."""
        with suppress(ValueError):
            return self._servers.get(Server(base).url)
        return None
