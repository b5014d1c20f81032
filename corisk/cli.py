"""The `corisk` command."""

import importlib
import pkgutil
import sys

import typer

from corisk import commands
from schemas.errors import UserError

app = typer.Typer(
    help="Train, register and serve calibrated, explained coronary risk models.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks can print local variables, which hold patients' values.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="corisk")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
