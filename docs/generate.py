"""Writes commands.md and functions.md from corisk's own help and docstrings. Run `make docs`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import corisk
from corisk.cli.app import application

COMMANDS = """# Commands

This is each command's `--help`, written out by `make docs`.
"""
FUNCTIONS = """# Python functions

These are the docstrings of `import corisk`, written out by `make docs`.
[From Python](manual/python.md) shows them in use.
"""


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    functions = (part for name in corisk.__all__ for part in _python(name, getattr(corisk, name)))
    commands = _help(typer.main.get_command(application()))
    return {
        folder / "commands.md": "\n".join([COMMANDS, *commands]),
        folder / "functions.md": "\n".join([FUNCTIONS, *sorted(functions, key=_classes_last)]),
    }


def _help(command: Any, name: str = "corisk", parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, info_name=name, terminal_width=100)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _help(subcommand, word, context)


def _python(name: str, thing: Any) -> Iterator[str]:
    text = inspect.getdoc(thing) or ""
    if inspect.isfunction(thing):
        signature = inspect.signature(thing)
        parameters = [p for p in signature.parameters.values() if p.name != "self"]
        untyped = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        text = f"`{name}{untyped}`\n\n" + text.replace("Args:", "").replace("\n    ", "\n- ")
    yield f"## {name}\n\n{text}\n".replace("\n\n\n", "\n\n")
    if inspect.isclass(thing):
        for method, function in inspect.getmembers(thing, inspect.isfunction):
            if not method.startswith("_"):
                yield from _python(f"{name}.{method}", function)


def _classes_last(section: str) -> tuple[bool, bool]:
    name = section.split()[1]
    return name.endswith("Error"), name[0].isupper()


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
