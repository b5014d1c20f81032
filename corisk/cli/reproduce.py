"""`corisk reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corisk.cli.options import AsJson
from corisk.console import print_json, print_table, remark

if TYPE_CHECKING:
    from pipelines.papers.results import Reproduction


def reproduce(
    paper: Annotated[str | None, typer.Argument(help="A recipe's name. Default: all.")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Use the papers' own budgets, which can take hours.")
    ] = False,
    seeds: Annotated[int | None, typer.Option(min=1, help="How many splits to try.")] = None,
    dataset: Annotated[
        str | None, typer.Option(help="A dataset to take the place of the paper's main one.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="Another table of that dataset.")] = None,
    as_json: AsJson = False,
) -> None:
    from pipelines.papers.reproducing import reproduce_papers

    documents = []
    for found, chart in reproduce_papers(paper, dataset, data, seeds, full=full):
        for line in found.skipped:
            remark(line)
        documents.append(found.model_dump(mode="json") | {"chart": chart})
        if found.tables and not as_json:
            _print(found)
            print(f"Chart: {chart}\n", flush=True)
    if as_json:
        print_json({"papers": documents})


def _print(found: "Reproduction") -> None:
    print(f"{found.paper}: {found.title}")
    for protocol in found.protocols:
        print(f"  {protocol.label}: {', '.join(protocol.steps)}.")
    print(f"  {found.columns[-1]}: split by patient, then the pipeline of `corisk train`.")
    print(
        f"  Mean ± standard deviation over {found.budget.seeds} splits, each testing on "
        f"{found.test_share:.0%}. In brackets, the splits that reached the paper's figure.\n"
    )
    for table in found.tables:
        lines = [
            (
                row.label if measure == "accuracy" else "",
                measure,
                row.claimed.get(measure, ""),
                *(row.spread(protocol, measure) or "" for protocol in found.columns),
            )
            for row in table.rows
            for measure in dict.fromkeys(("accuracy", "auroc", *row.claimed))
        ]
        title = (
            f"{table.dataset}: {table.patients:,} rows. Giving every patient the commoner answer "
            f"has an accuracy of {table.majority_accuracy:.3f}."
        )
        print_table(("Method", "Measure", "Paper", *found.columns), lines, title)
