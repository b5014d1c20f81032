"""The `corisk` command. A command imports its libraries only when it runs, so help is instant."""

import atexit
import errno
import gc
import signal
import sys
from collections.abc import Container
from typing import NoReturn

import typer

from corisk.cli import (
    audit,
    backup,
    describe,
    example,
    export,
    extract,
    init,
    keys,
    monitor,
    outcomes,
    register,
    registry,
    reproduce,
    score,
    serve,
    train,
    users,
    validate,
)
from corisk.cli.options import Command
from corisk.shadowing import require_own
from schemas.errors import UserError
from schemas.text.messages import for_shell

_COMMANDS: tuple[Command, ...] = (
    serve.up,
    serve.bootstrap,
    serve.serve,
    serve.ui,
    describe.describe,
    example.example,
    extract.extract,
    init.init,
    train.train,
    register.register,
    export.export,
    registry.models,
    registry.promote,
    registry.rollback,
    registry.withdraw,
    score.score,
    validate.validate,
    monitor.monitor,
    outcomes.outcomes,
    reproduce.reproduce,
    backup.backup,
    backup.restore,
)


def application(words: Container[str] | None = None) -> typer.Typer:
    """Typer is slow to read options, so a command that `words` lacks gets only a summary."""
    app = typer.Typer(
        help="Train, register and serve calibrated, explained coronary risk models.",
        no_args_is_help=True,
        add_completion=False,
        # Rich's tracebacks can print local variables, which hold patients' values.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for command in _COMMANDS:
        can_run = words is None or command.__name__ in words
        app.command(command.__name__, help=command.__doc__)(command if can_run else lambda: None)
    for group in (keys.app, users.app, audit.app):
        can_run = words is None or group.info.name in words
        app.add_typer(group if can_run else typer.Typer(name=group.info.name, help=group.info.help))
    return app


def main(arguments: list[str] | None = None) -> None:
    """Runs one command. A mistake is one sentence on standard error, and the exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for place, argument in enumerate(arguments, start=1):
        # Python keeps bytes that are not UTF-8 as lone surrogates, which nothing can store.
        if any("\ud800" <= character <= "\udfff" for character in argument):
            _refuse(f"Argument {place} is not UTF-8 text: retype it, or rename the file.")
    try:
        application(arguments)(arguments, prog_name="corisk")
    except UserError as error:
        _refuse(for_shell(error))
    except OSError as error:
        if error.errno == errno.ENOSPC:
            _refuse(f"The disk is full: make room for {error.filename or 'the output'}.")
        if error.filename is None:
            raise
        _refuse(f"{error.filename} cannot be used ({error.strerror}): check its path and rights.")


def run() -> None:
    try:
        require_own("service")
    except ImportError as error:
        _refuse(for_shell(error))
    # At its default threshold, garbage collection makes the imports a tenth slower.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # skips the collection at exit, which only takes time
    # Without this, SIGTERM would leave worker processes and half-written files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main()


def _refuse(sentence: str) -> NoReturn:
    print(sentence, file=sys.stderr)
    sys.exit(2)
