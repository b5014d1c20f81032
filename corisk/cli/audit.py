"""`corisk audit`"""

import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from corisk.cli.options import AsJson, in_utc
from corisk.console import print_listing, remark
from corisk.database import service_database
from schemas.errors import UserError

app = typer.Typer()
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A file. Default: standard output.")
]
MOST_NAMED = 20


@app.command()
def export(
    model: Annotated[str | None, typer.Option(help="Only this model's, or this pathway's.")] = None,
    version: Annotated[int | None, typer.Option(min=1, max=2**31 - 1, help="With --model.")] = None,
    subject: Annotated[str | None, typer.Option(help="Only this patient's.")] = None,
    since: Annotated[
        datetime | None, typer.Option(help="From this time on, by default in UTC.", callback=in_utc)
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(help="Before this time.", callback=in_utc)
    ] = None,
    output: Output = None,
) -> None:
    """Write predictions as JSON Lines, oldest first. They hold patients' values."""
    from msgspec.json import encode

    from corisk.output import whole_output
    from service.store import audit

    if version and not model:
        raise UserError("Versions are numbered for each model: add --model.")
    start, end = (t.timestamp() if t else None for t in (since, until))
    chosen = {"model": model, "version": version, "subject": subject}
    # The event outlives an erasure, so it does not name the subject.
    asked = chosen | {"subject": subject and "given", "since": since, "until": until}
    detail = ", ".join(f"{name} {value}" for name, value in asked.items() if value)
    count, damaged = 0, list[str]()
    with service_database() as database, whole_output(output, private=True) as file:
        for record in audit.search(database, start, end, damaged.append, **chosen):
            file.write(encode(record) + b"\n")
            count += 1
        with database.begin() as connection:
            audit.events.record(connection, "audit.exported", "predictions", detail, count=count)
        scored = [] if count else audit.models_in(database)
    remark(f"Exported {count:,} predictions.")
    if damaged:
        listed = ", ".join(damaged[:MOST_NAMED])
        if len(damaged) > MOST_NAMED:
            listed += ", and more"
        raise UserError(f"Left out as damaged, {len(damaged):,} in all: {listed}. See a backup.")
    if not (count or scored):
        remark("The audit log is empty: check CORISK_HOME and CORISK_DATABASE_URL.")
    elif scored and model and model not in scored:
        remark(f"No model called {model!r} has ever answered, only {', '.join(scored)}.")


@app.command()
def events(as_json: AsJson = False) -> None:
    """List who changed a model, a key or a user, and who exported, erased or scored records."""
    from service.store.audit.events import history

    with service_database() as database:
        print_listing("events", history(database), as_json=as_json)


@app.command()
def removals(output: Output = None) -> None:
    """Write the revoked keys, disabled users, withdrawals and erasures, for `corisk restore`."""
    from msgspec.json import encode

    from corisk.admin.removals import read
    from corisk.output import whole_output

    with service_database() as database, whole_output(output, private=True) as file:
        found = read(database)
        file.write(encode(found) + b"\n")
    remark(
        f"Exported {len(found.revoked_keys):,} revoked keys, {len(found.disabled_users):,} "
        f"disabled users, {len(found.withdrawn_models):,} withdrawals and "
        f"{len(found.erasures):,} erasures."
    )


@app.command()
def prune(
    older_than: Annotated[int, typer.Option(min=1, max=36_525, metavar="DAYS", help="Their age.")],
) -> None:
    """Delete old predictions and their outcomes, for good."""
    from service.store import audit

    with service_database() as database:
        deleted = audit.prune(database, time.time() - older_than * 24 * 3600)
    remark(f"Deleted {deleted:,} predictions.")


@app.command()
def erase(
    subject: Annotated[
        list[str], typer.Option(help="The patient, as sent. Repeat it for several.")
    ],
    caller: Annotated[
        str | None, typer.Option(help="Only what this caller sent, such as key:ward.")
    ] = None,
) -> None:
    """Delete a patient's predictions, outcomes and feedback, for good."""
    from service.store import audit

    if caller == "":  # as from a shell variable that was never set
        raise UserError("`--caller` is empty: name one, or leave it out to erase from all callers.")
    with service_database() as database:
        erased = audit.erase(database, subject, caller)
        is_postgresql = database.dialect.name == "postgresql"
    by_caller = ", ".join(f"{count:,} from {name}" for name, count in sorted(erased.items()))
    remark(
        f"Erased {erased.total():,} predictions: {by_caller or 'none has exactly that subject'}."
    )
    if erased:
        remark(
            "Backups and earlier exports still hold them. So that a restore can erase them again, "
            "keep a new `corisk audit removals -o FILE` with your backups."
        )
    if erased and is_postgresql:
        remark(
            "PostgreSQL keeps their bytes in its write-ahead log and in free space until it "
            "overwrites them: see Erasing a patient in docs/operations.md."
        )
