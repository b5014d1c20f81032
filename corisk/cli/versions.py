"""`corisk register`, `corisk export` and `corisk describe`: one version, in or out."""

from pathlib import Path
from typing import Annotated, Any

import typer

import corisk
from corisk.cli.options import AsJson, ModelName, Version, with_options
from corisk.console import print_json, remark
from schemas.options import Register
from schemas.text.messages import for_shell

File = Annotated[
    Path, typer.Argument(help="The file to write, such as model.corisk or pathway.toml.")
]
Report = Annotated[
    Path | None, typer.Option(help="Also save its HTML report, with the printable chart.")
]


@with_options(Register, arguments=["name"])
def register(keywords: dict[str, Any], as_json: AsJson = False) -> None:
    result = corisk.register(**keywords)
    if as_json:
        print_json(result.summary())
        return
    for note in result.notes:
        remark(note)
    print(for_shell(result.message))


def export(name: ModelName, file: File, version: Version = None) -> None:
    path = corisk.export(name, file, version=version)
    if path.suffix.casefold() == ".toml":
        print(f"Wrote {path}. Edit it, and then run `corisk register NEW-NAME --file FILE`.")
    else:
        print(f"Wrote {path}. The other site takes it with `corisk register {name} --file FILE`.")


def describe(
    name: ModelName, version: Version = None, report: Report = None, as_json: AsJson = False
) -> None:
    found = corisk.describe(name, version=version, report=report)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print(found)
