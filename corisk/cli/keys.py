"""`corisk keys`"""

from typing import Annotated

import typer

from corisk.cli.options import AsJson
from corisk.console import print_listing, remark
from corisk.database import service_database

app = typer.Typer()
KeyName = Annotated[str, typer.Argument(help="Who uses it. The audit log records this name.")]


@app.command()
def add(name: KeyName) -> None:
    """Print a new key. Only its hash is kept, so it cannot be shown again."""
    from service.access import keys

    with service_database() as database:
        print(keys.add(database, name))


@app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys' names."""
    from service.access import keys

    with service_database() as database:
        print_listing("keys", keys.listing(database), as_json=as_json)


@app.command()
def revoke(name: KeyName) -> None:
    """Stop a key from working, within seconds."""
    from service.access import keys

    with service_database() as database:
        keys.revoke(database, name)
    remark(f"Revoked {name}.")
