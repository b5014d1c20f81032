"""`corisk validate`"""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corisk.console import AsJson, Encoding, ModelName, TableFile, Version, print_json, print_table

if TYPE_CHECKING:
    from schemas.evidence import Evidence

app = typer.Typer()


@app.command()
def validate(
    name: ModelName,
    file: TableFile,
    version: Version = None,
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Register a challenger calibrated on this file.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="Also save the HTML report here.")] = None,
    encoding: Encoding = "utf-8",
    as_json: AsJson = False,
) -> None:
    """Measure a registered version on new patients whose outcomes are known."""
    from corisk.output import require_another_file
    from pipelines.validation import validate_version
    from scoring.storage.files import replacing
    from scoring.storage.settings import Settings

    require_another_file(report, file)
    with replacing(report) if report else nullcontext() as saved:
        found = validate_version(Settings(), name, version, file, encoding, recalibrate=recalibrate)
        if saved:
            saved.write(found.measured.report or b"")
    if as_json:
        print_json(found.summary())
        return
    columns = {f"Version {found.version}": found.measured.card.evidence}
    if found.recalibrated:
        columns["Recalibrated, cross-validated"] = found.recalibrated.card.evidence
    _show(columns, found.developed)
    print(f"The report is in MLflow: experiment {name}, run {found.run_id}.")
    if found.challenger:
        print(f"Registered version {found.challenger}: corisk promote {name} {found.challenger}")


def _show(columns: dict[str, "Evidence"], developed: "Evidence") -> None:
    from pipelines.report.findings import findings
    from schemas.evidence import METRIC_LABELS

    measured = next(iter(columns.values()))
    print_table(
        ["Figure (95% interval)", *columns, "On its card"],
        [
            [label, *(each.metrics.get(name, "") for each in (*columns.values(), developed))]
            for name, label in METRIC_LABELS.items()
        ],
        f"{measured.rows:,} rows, {measured.events:,} with the outcome",
    )
    print(*findings(measured, developed), sep="\n")
    for reason, rows in (measured.validated.refused.reasons if measured.validated else {}).items():
        print(f"  Refused {rows:,}: {reason}")
