"""`corisk monitor`"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from corisk.console import AsJson, ModelName, in_utc, print_json, print_table

if TYPE_CHECKING:
    from service.monitoring import Monitoring

app = typer.Typer()


@app.command()
def monitor(
    name: ModelName,
    since: Annotated[
        datetime | None, typer.Option(help="Only predictions from this time on.", callback=in_utc)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show drift, live calibration and the challenger's answers, from the audit log."""
    from scoring.inference.scorer import Scorer
    from scoring.storage.registry import CHALLENGER, Registry
    from scoring.storage.settings import Settings
    from service import monitoring
    from service.database import open_database

    settings = Settings()
    registry = Registry(settings)

    def load(version: int) -> tuple[int, Scorer]:
        return version, Scorer(registry.fetch(name, version))

    champion = load(registry.in_service(name))
    rival = registry.aliases()[name].get(CHALLENGER, champion[0])
    challenger = load(rival) if rival != champion[0] else None
    with open_database(settings) as database:
        result = monitoring.monitor(
            database, lambda *it: registry.fetch(*it).card, champion, challenger, since
        )
    if as_json:
        print_json(result.summary())
    else:
        _show(result)


def _show(result: "Monitoring") -> None:
    from schemas.evidence import METRIC_LABELS

    print(
        f"{result.model} version {result.version}: {result.predictions:,} predictions "
        f"for {result.patients:,} patients.\n"
    )
    if result.inputs:
        print_table(
            ["Input", "Drift", "Index", "Imputed", "Imputed in training", "Beyond range"],
            [
                [i.name, i.verdict, "" if i.index is None else f"{i.index:.3f}"]
                + [f"{x:.1%}" for x in (i.imputed, i.imputed_in_training, i.beyond_range)]
                for i in result.inputs
            ],
            f"Inputs of {result.examined:,} patients",
        )
    if live := result.outcomes.performance:
        print_table(
            ["Figure", "Value (95% interval)"],
            [(METRIC_LABELS[name], figure) for name, figure in live.metrics.items()],
            f"As answered by version {', '.join(map(str, result.outcomes.versions))}",
        )
    if result.challenger and (both := result.challenger.outcomes):
        old, new = both.champion.metrics, both.challenger.metrics
        print_table(
            ["Figure", "Champion", "Challenger", "Difference (95% interval)"],
            [
                (METRIC_LABELS[name], f"{old[name].value:z.3f}", f"{new[name].value:z.3f}", change)
                for name, change in both.differences.items()
            ],
            f"Replayed on {both.champion.rows:,} patients with outcomes",
        )
    if result.challenger and result.challenger.reasons:
        reasons = [(f"{rows:,}", why) for why, rows in result.challenger.reasons.items()]
        print_table(["Records", "Why the challenger would refuse them"], reasons)
    for finding in result.findings:
        print(finding)
