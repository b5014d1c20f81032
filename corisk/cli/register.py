"""`corisk register`"""

from pathlib import Path
from typing import Annotated

import typer

from corisk.cli.options import AsJson
from corisk.console import print_json, remark
from schemas.text.messages import for_shell


def register(
    name: Annotated[
        str,
        typer.Argument(help="A built-in equation or pathway, a name for your own, or a dataset."),
    ],
    file: Annotated[
        Path | None,
        typer.Option(
            help="Your own equation or pathway (.toml), an ONNX model, or an exported version."
        ),
    ] = None,
    features: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="The ONNX model's columns, in order. Default: the dataset's fields."
        ),
    ] = "",
    threshold: Annotated[
        float | None, typer.Option(help="The risk from which the ONNX model predicts yes.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(help="A table to try the ONNX model on. Default: the dataset's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    from corisk.api import registration

    result = registration.register(name, file, features=features, threshold=threshold, data=data)
    if as_json:
        print_json(result.summary())
        return
    for note in result.notes:
        remark(note)
    print(for_shell(result.message))
