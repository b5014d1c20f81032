"""`corisk monitor`"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from corisk.cli.options import AsJson, ModelName, Version, in_utc
from corisk.console import print_json, print_table
from schemas.text.phrases import counted

if TYPE_CHECKING:
    from schemas.card import Card
    from service.monitoring import Monitoring


def monitor(
    name: ModelName,
    version: Version = None,
    since: Annotated[
        datetime | None,
        typer.Option(
            help="Only predictions from this time on. Default: the inputs of the last 30 days, "
            "and all outcomes.",
            callback=in_utc,
        ),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(help="Only predictions before this time.", callback=in_utc)
    ] = None,
    as_json: AsJson = False,
) -> None:
    from scoring.storage.registry import Registry
    from scoring.storage.settings import Settings
    from service import monitoring
    from service.monitoring.queries import count_feedback
    from service.monitoring.tables import feedback_table
    from service.store.database import open_database

    settings, period = Settings(), monitoring.MonitoredPeriod(since, until)
    registry = Registry(settings)
    if pathway := registry.fetch(name, version or registry.in_service(name)).card.pathway:
        with open_database(settings) as database:
            feedback = count_feedback(database, name, period)
        if as_json:
            print_json({"pathway": name, "feedback": feedback.model_dump()})
        else:
            table = feedback_table(feedback)
            print_table(table.header, table.rows, table.title)
            print(f"Its risks count with their equations: monitor {', '.join(pathway.models)}.")
        return
    compared = monitoring.ComparedVersions.registered(settings, name, version)
    with open_database(settings) as database:
        result = monitoring.monitor(database, compared, period)
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        _show(result, compared.monitored.card)


def _show(result: "Monitoring", card: "Card") -> None:
    from service.monitoring.tables import tables_of

    until = f"{result.until:%Y-%m-%d}" if result.until else "now"
    print(
        f"{result.model} version {result.version}: {counted(result.predictions, 'prediction')} "
        f"for {counted(result.patients, 'patient')}, from {result.since:%Y-%m-%d} until {until}.\n"
    )
    for table in tables_of(result, card):
        print_table(table.header, table.rows, table.title)
    for finding in result.findings:
        print(finding)
