"""`corisk score`"""

from typing import Any

import typer

import corisk
from corisk.cli.options import ModelName, Output, Version, with_options
from corisk.console import remark
from schemas.options import Score


@with_options(Score, arguments=["data"], without=["output"])
def score(
    keywords: dict[str, Any], name: ModelName, output: Output = None, version: Version = None
) -> None:
    """A pathway's rows come in order of urgency. A refused row is kept, with the cause in `error`,
    and the exit status is then 1.
    """
    model = corisk.load(name, version)
    rows, refused, notes, advice = model.score(output=output, **keywords)
    for note in notes:
        remark(note)
    remark(f"Scored {rows - refused:,} of {rows:,} rows with {name} version {model.version}.")
    for label, count in advice.items():
        remark(f"{count:>9,}  {label}")
    if advice:
        remark("The most urgent rows come first, and `needs` says what to measure or ask.")
    if refused:
        remark(f"Refused {refused:,}: the `error` column says why.")
        raise typer.Exit(1)
