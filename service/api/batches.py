"""Splits a batch's body. A child process may import this, so it needs few libraries."""

from contextlib import suppress

from msgspec import DecodeError, Raw
from msgspec.json import decode

from schemas.errors import Problem, RefusedError
from schemas.strict_json import InvalidJsonError, TooLargeError, parse_json


def split_batch(body: bytes, most: int) -> list[bytes]:
    """Each record's JSON. As text, a record that waits its turn holds no more than was sent.

    Only what lies around the records is parsed strictly here. A record is, when its turn comes.
    """
    with suppress(DecodeError, InvalidJsonError, KeyError, RecursionError, UnicodeError):
        listed = bytes(decode(body, type=dict[str, Raw])["records"])
        records = decode(listed, type=list[Raw])
        if parse_json(body.replace(listed, b"[]", 1)) == {"records": []}:
            if len(records) > most:
                raise TooLargeError(f"A batch holds at most {most:,} records: split it.")
            return list(map(bytes, records))
    parse_json(body)  # names the place of any fault in the JSON
    raise RefusedError([Problem("records", "type", 'Send {"records": [...]} and no more.')])
