"""Writes a file whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from schemas.errors import UserError


@contextmanager
def replacing(path: Path, *, parents: bool = False) -> Iterator[BinaryIO]:
    """Whatever is at `path` stays until the block ends without an error."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise UserError(f"{path} is not a regular file: choose another name.")
    draft = target.with_name(f".corisk-{secrets.token_hex(8)}.part")
    try:
        if parents:
            target.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    except OSError as error:
        raise UserError(f"{path} cannot be written ({error.strerror}): check its folder.") from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
