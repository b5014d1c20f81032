"""`corisk score`"""

from pathlib import Path
from typing import Annotated

import typer

from corisk.console import Encoding, ModelName, TableFile, Version, remark
from schemas.errors import UserError

app = typer.Typer()


@app.command()
def score(
    name: ModelName,
    file: TableFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")
    ] = None,
    version: Version = None,
    encoding: Encoding = "utf-8",
    explain: Annotated[bool, typer.Option(help="Whether to give the main reasons.")] = True,
) -> None:
    """Add a probability and its main reasons to every row of a table.

    A refused row keeps its place, with the cause in `error`, and the exit status is then 1.
    """
    from corisk.output import require_another_file, whole_output
    from pipelines.batch_scoring.tables import score_file
    from scoring.inference.scorer import Scorer
    from scoring.storage.registry import Registry
    from scoring.storage.settings import Settings

    require_another_file(output, file)
    if output and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".jsonl", ".tsv", ".zip"):
        raise UserError("The output is comma-separated text: give it a name that ends in .csv.")
    registry = Registry(Settings())
    version = version or registry.resolve(name)
    scorer = Scorer(registry.fetch(name, version))
    with whole_output(output) as written:
        rows, refused = score_file(scorer, file, written, encoding, explain=explain)
    remark(f"Scored {rows - refused:,} of {rows:,} rows with {name} version {version}.")
    if refused:
        remark(f"Refused {refused:,}: the `error` column says why.")
        raise typer.Exit(1)
