"""A command's output, which appears whole or not at all."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from schemas.errors import UserError
from scoring.storage.files import replacing


def require_another_file(output: Path | None, source: Path) -> None:
    if output and output.resolve() == source.resolve():
        raise UserError("The output would replace the input: give it another name.")


@contextmanager
def whole_output(path: Path | None, *, private: bool = False) -> Iterator[IO[bytes]]:
    """With no path, it goes to standard output."""
    if path:
        with replacing(path, private=private) as file:
            yield file
        return
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.buffer.flush()
