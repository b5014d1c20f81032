"""Keys and tokens are long and random, so one quick hash is enough to keep them safely."""

import hashlib


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
