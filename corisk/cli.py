"""The `corisk` command. A command imports its libraries only when it runs, so help is instant."""

import signal
import sys
from typing import NoReturn

import typer

from corisk.commands import (
    audit,
    init,
    keys,
    monitor,
    registry,
    reproduce,
    score,
    serve,
    train,
    users,
    validate,
)
from schemas.errors import UserError
from schemas.usage import command_line

app = typer.Typer(
    help="Train, register and serve calibrated, explained coronary risk models.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can print local variables, which hold patients' values.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    serve,
    init,
    train,
    registry,
    score,
    validate,
    monitor,
    reproduce,
    keys,
    users,
    audit,
):
    app.add_typer(module.app)


def main(arguments: list[str] | None = None) -> None:
    try:
        with command_line():
            app(arguments, prog_name="corisk")
    except UserError as error:
        _refuse(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        _refuse(f"{error.filename} cannot be used ({error.strerror}): check its path and rights.")


def run() -> None:
    # Without this, SIGTERM would leave worker processes and half-written files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main()


def _refuse(sentence: str) -> NoReturn:
    print(sentence, file=sys.stderr)
    sys.exit(2)
