"""`corisk audit`"""

import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from corisk.console import AsJson, in_utc, print_listing, remark
from corisk.database import service_database
from schemas.errors import UserError

app = typer.Typer(name="audit", help="Export and prune the audit log.", no_args_is_help=True)


@app.command()
def export(
    model: Annotated[str | None, typer.Option(help="Only this model's predictions.")] = None,
    version: Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="With --model.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this patient's.")] = None,
    since: Annotated[
        datetime | None, typer.Option(help="From this time on, by default in UTC.", callback=in_utc)
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(help="Before this time.", callback=in_utc)
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file. Default: standard output.")
    ] = None,
) -> None:
    """Write predictions as JSON Lines, oldest first. They hold patients' values."""
    from msgspec.json import encode

    from corisk.output import whole_output
    from service import audit

    if version and not model:
        raise UserError("Versions are numbered for each model: add --model.")
    start, end = (t.timestamp() if t else None for t in (since, until))
    count = 0
    with service_database() as database, whole_output(output, private=True) as file:
        for record in audit.search(
            database, start, end, model=model, version=version, subject=subject
        ):
            file.write(encode(record) + b"\n")
            count += 1
        scored = [] if count else audit.models_in(database)
    remark(f"Exported {count:,} predictions.")
    if not (count or scored):
        remark("The trail is empty: check CORISK_HOME and CORISK_DATABASE_URL.")
    elif scored and model and model not in scored:
        remark(f"No model called {model!r} has ever answered, only {', '.join(scored)}.")


@app.command()
def events(as_json: AsJson = False) -> None:
    """List promotions, rollbacks, refused versions, and changes to keys and users."""
    from service.audit.events import history

    with service_database() as database:
        print_listing("events", history(database), as_json=as_json)


@app.command()
def prune(
    older_than: Annotated[int, typer.Option(min=1, max=36_525, metavar="DAYS", help="Their age.")],
) -> None:
    """Delete old predictions and their outcomes, for good."""
    from service import audit

    with service_database() as database:
        deleted = audit.prune(database, time.time() - older_than * 24 * 3600)
    remark(f"Deleted {deleted:,} predictions.")
