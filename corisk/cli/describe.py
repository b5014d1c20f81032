"""`corisk describe`"""

from pathlib import Path
from typing import Annotated

import typer

from corisk.cli.options import AsJson, ModelName, Version
from corisk.console import print_json


def describe(
    name: ModelName,
    version: Version = None,
    report: Annotated[
        Path | None, typer.Option(help="Also save its HTML report, with the printable chart.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    from corisk.api import description

    found = description.describe(name, version=version, report=report)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        print(found)
