"""The parameters that commands share, and those that `schemas.options` declares."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, ForwardRef, Literal, Union, get_args, get_origin

import typer

from schemas.errors import UserError

Command = Callable[..., None]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelName = Annotated[str, typer.Argument(help="The model: see `corisk models`.")]
Version = Annotated[int | None, typer.Option(min=1, help="Default: the version in service.")]
Force = Annotated[
    bool, typer.Option("--force", help="Go ahead even if callers must change what they send.")
]
NoGroup = Annotated[bool, typer.Option("--no-group", help="Every row is another patient.")]


def in_utc(moment: datetime | None) -> datetime | None:
    """A time without a zone is in UTC."""
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def with_group(keywords: dict[str, Any], *, no_group: bool) -> dict[str, Any]:
    """The keywords, with `--no-group` as Python says it."""
    if keywords["group"] and no_group:
        raise UserError("Give `--group` or `--no-group`, not both.")
    return keywords | {"group": False} if no_group else keywords


def with_options(
    options: type, *, arguments: Collection[str], without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Adds a class's options to a command, whose first parameter gets them as Python's keywords.

    `arguments` are given by position. The command's other parameters stay its own.
    """

    def decorate(command: Command) -> Command:
        _, *own = signature(command).parameters.values()
        declared = [p for p in signature(options).parameters.values() if p.name not in without]

        @wraps(command)
        def run(**given: Any) -> None:
            command({p.name: _as_keyword(p, given.pop(p.name)) for p in declared}, **given)

        added = [_for_typer(p, is_argument=p.name in arguments) for p in declared]
        ordered = [p for p in (*own, *added) if p.default is p.empty]
        ordered += [p for p in (*added, *own) if p.default is not p.empty]
        run.__signature__ = Signature([p.replace(kind=p.KEYWORD_ONLY) for p in ordered])  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in ordered}
        return run

    return decorate


def _kinds(parameter: Parameter) -> dict[Any, tuple[Any, ...]]:
    """The types that an option takes, each with its own arguments."""
    annotation = get_args(parameter.annotation)[0]
    if isinstance(annotation, ForwardRef):  # a table, which in a shell is always a file
        return {os.PathLike: ()}
    parts = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return {get_origin(part) or part: get_args(part) for part in parts}


def _for_typer(parameter: Parameter, *, is_argument: bool) -> Parameter:
    text, metavar = get_args(parameter.annotation)[1]
    kinds, flag = _kinds(parameter), parameter.name.rstrip("_").replace("_", "-")
    kind: Any = next((each for each in (str, float, int, bool) if each in kinds), str)
    if Mapping in kinds:
        kind, text = list[str], f"{text} Repeat it."
    elif Sequence in kinds:
        kind, metavar = list[str], metavar or "A,B"
    elif os.PathLike in kinds:
        kind = Path
    elif Literal in kinds and str not in kinds:
        metavar = "|".join(kinds[Literal])
    elif kind is bool and parameter.default is not False:
        flag += f"/--no-{flag}"
    if is_argument:
        return parameter.replace(
            annotation=Annotated[kind, typer.Argument(help=text, metavar=metavar)]
        )
    option = typer.Option(f"--{flag}", help=text, metavar=metavar)
    return parameter.replace(annotation=Annotated[kind | None, option])


def _as_keyword(parameter: Parameter, given: Any) -> object:
    """A repeated option such as `--set FIELD=VALUE` becomes a dictionary."""
    if Mapping not in _kinds(parameter):
        return given
    flag = parameter.name.replace("_", "-")
    found: dict[str, str] = {}
    for text in given or ():
        # What `--read-as` names may hold the sign, as <=LOD does. Elsewhere the value may.
        parts = text.rpartition("=") if flag == "read-as" else text.partition("=")
        name, _, value = (part.strip() for part in parts)
        if not (name and value):
            raise UserError(f"`--{flag}` takes a field, then `=`, then what to give it.")
        if found.setdefault(name, value) != value:
            raise UserError(f"`--{flag}` names {name!r} twice: leave one out.")
    return found
