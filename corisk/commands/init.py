"""`corisk init`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corisk.console import (
    AsJson,
    Encoding,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from pipelines.drafting import Draft

app = typer.Typer()


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="A name for the dataset and its model.")],
    data: Annotated[Path, typer.Option(help="CSV, TSV, xlsx, Parquet, JSON Lines or zip.")],
    target: Annotated[str, typer.Option(help="The column that holds the outcome.")],
    positive: Annotated[
        list[str] | None, typer.Option(help="The target's values that mean the outcome: A,B.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Columns not known at the moment of prediction: A,B.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The column that identifies a patient. Default: found.")
    ] = None,
    encoding: Encoding = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier draft.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draft a dataset's definition from a table, ready for `corisk train`."""
    from pipelines.drafting import DraftOptions, draft_dataset
    from scoring.storage.settings import Settings

    request = DraftOptions(name, data, target, positive or (), exclude or (), group, encoding)
    draft = draft_dataset(request, Settings(), replace=force)
    if as_json:
        print_json(draft.summary())
    else:
        _print(draft)


def _print(draft: "Draft") -> None:
    from pipelines.drafting import TIMING_ADVICE

    definition, y = draft.cohort.definition, draft.cohort.y
    print(f"{len(y):,} rows, {y.sum():,} with the outcome: {definition.outcome.label}.")
    print(f"Counted as without it: {', '.join(map(str, definition.outcome.negative))}.")
    if definition.group:
        print(f"Patients are told apart by {definition.group!r}.")
    if draft.cohort.X.index.is_unique or not definition.group:
        print("If a patient can have several rows, name the column that says so with `--group`.")
    print(*draft.cohort.notes, sep="\n")
    kept = [column for column in draft.columns if not column.left_out]
    print_table(
        ("Column", "Read as", "Remarks"),
        [(column.name, column.kind, " ".join(column.remarks)) for column in kept],
        "Inputs",
    )
    if left_out := [(column.name, column.left_out) for column in draft.columns if column.left_out]:
        print_table(("Column", "Why"), left_out, "Left out")
    if doubtful := [(column.name, " ".join(column.doubts)) for column in kept if column.doubts]:
        print_table(("Column", "Why"), doubtful, "Kept, but review")
    print(TIMING_ADVICE)
    print(f"Read {draft.path}, then run: corisk train {definition.name}")
