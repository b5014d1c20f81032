"""`corisk example`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import corisk
from corisk.cli.options import with_options
from schemas.options import Example

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A CSV file, or a new folder. Default: standard output."),
]


@with_options(Example, arguments=[], without=["output"])
def example(keywords: dict[str, Any], output: Output = None) -> None:
    from corisk.output import whole_output

    table = corisk.example(**keywords, output=output)
    if output is None:
        with whole_output(None) as file:
            table.to_csv(file, index=False)
