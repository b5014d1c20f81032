"""The `corisk` command. A command imports its libraries only when it runs, so help is instant."""

import atexit
import errno
import gc
import inspect
import signal
import sys
from collections.abc import Container
from importlib import import_module
from typing import NoReturn

import typer

from corisk.shadowing import require_own
from schemas.errors import UserError
from schemas.text.messages import for_shell

# Each command's function, or each group's module, with its summary. A docstring says more.
_COMMANDS = {
    "serve.up": "Bootstrap, then run the service and the MLflow UI.",
    "serve.bootstrap": "Register the equations and train the datasets.",
    "serve.serve": "Run the prediction service and its web page.",
    "serve.ui": "Run the MLflow UI on this machine's loopback address.",
    "versions.describe": "Write out a model's formula and points, or a pathway's rules.",
    "example.example": "Write a made-up cohort to try corisk on.",
    "extract.extract": "Make a table of patients from a FHIR bulk export or from OMOP.",
    "init.init": "Draft a dataset's definition from a table.",
    "train.train": "Compare candidate models, and register the winner.",
    "versions.register": "Register an equation, a pathway, or a model built elsewhere.",
    "versions.export": "Write a version for another site, or a pathway to edit.",
    "registry.models": "List the registered versions.",
    "registry.promote": "Make a version the champion. A running service follows within seconds.",
    "registry.rollback": "Go back to the version that was in service before.",
    "registry.withdraw": "Stop a model or pathway everywhere, until the next promotion.",
    "score.score": "Add a model's risk, or a pathway's advice, to a table's rows.",
    "validate.validate": "Measure a model or equation on patients with known outcomes.",
    "monitor.monitor": "Show drift, live calibration and the challenger's answers.",
    "outcomes.outcomes": "Take a table of outcomes by subject into monitoring.",
    "reproduce.reproduce": "Test a paper's claims, with and without its leaks.",
    "keys": "Add, list and revoke API keys.",
    "users": "Manage the web page's users.",
    "audit": "Export, prune and erase from the audit log.",
    "backup.backup": "Copy the home folder consistently, even while corisk runs.",
    "backup.restore": "After a restore, revoke, disable, withdraw and erase again.",
}


def application(words: Container[str] | None = None) -> typer.Typer:
    """A command that is not among `words` cannot be meant, so it is listed but not imported."""
    app = typer.Typer(
        help="Train, register and serve calibrated, explained coronary risk models.",
        no_args_is_help=True,
        add_completion=False,
        # Rich's tracebacks can print local variables, which hold patients' values.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for place, summary in _COMMANDS.items():
        module, _, function = place.partition(".")
        name = function or module
        if words is not None and name not in words:
            app.command(name, help=summary)(lambda: None)
        elif function:
            command = getattr(import_module(f"corisk.cli.{module}"), function)
            app.command(name, help=f"{summary}\n\n{inspect.getdoc(command) or ''}")(command)
        else:
            group = import_module(f"corisk.cli.{module}").app
            app.add_typer(group, name=name, help=summary, no_args_is_help=True)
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
