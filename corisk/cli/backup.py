"""`corisk backup` and `corisk restore`"""

from pathlib import Path
from typing import Annotated

import typer

from corisk.console import remark
from corisk.database import record_event
from schemas.errors import UserError


def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """The copy holds patients' values."""
    from corisk.admin.backup import back_up
    from scoring.storage.settings import Settings

    for table in back_up(Settings(), folder):
        remark(f"Not copied, since it lies outside the home folder: {table}")
    remark(f"Copied to {folder}. To restore it, set CORISK_HOME to that folder or to a copy of it.")


def restore(
    removals: Annotated[
        Path | None, typer.Argument(help="The latest file from `corisk audit removals`.")
    ] = None,
    decline: Annotated[
        bool, typer.Option("--decline", help="Keep whatever the backup brought back.")
    ] = False,
) -> None:
    from corisk.admin.backup import remove_again
    from scoring.storage.settings import Settings
    from service.store import restored
    from service.store.database import open_database

    if decline == bool(removals):
        raise UserError("Give either a file from `corisk audit removals`, or --decline.")
    settings = Settings()
    if removals:
        remark(remove_again(settings, removals))
    else:
        record_event(settings, "restore.declined", "removals")
        remark("Whatever was revoked, disabled, withdrawn or erased since the backup stays in use.")
    with open_database(settings) as database:
        restored.finish(settings, database)
