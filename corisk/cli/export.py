"""`corisk export`"""

from pathlib import Path
from typing import Annotated

import typer

from corisk.cli.options import ModelName, Version


def export(
    name: ModelName,
    file: Annotated[
        Path, typer.Argument(help="The file to write, such as model.corisk or pathway.toml.")
    ],
    version: Version = None,
) -> None:
    from corisk.api import export

    path = export.export(name, file, version=version)
    if path.suffix.casefold() == ".toml":
        print(f"Wrote {path}. Edit it, and then run `corisk register NEW-NAME --file FILE`.")
        return
    print(f"Wrote {path}. The other site takes it with `corisk register {name} --file FILE`.")
