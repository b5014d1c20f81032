"""Who is asking."""

from typing import Literal, NamedTuple, TypeAlias

CallerKind: TypeAlias = Literal["key", "issuer", "user"]


class Caller(NamedTuple):
    """A program with an API key, a health record that signs tokens, or a user of the web page.

    >>> str(Caller("key", "ward"))  # as the audit log and the request log name it
    'key:ward'
    """

    kind: CallerKind
    name: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"
