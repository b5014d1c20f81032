"""`corisk users`"""

from typing import Annotated

import typer

from corisk.admin.ports import LOOPBACK, SERVICE_PORT
from corisk.cli.options import AsJson
from corisk.console import print_listing, remark
from corisk.database import service_database
from schemas.errors import UserError

app = typer.Typer()
UserName = Annotated[str, typer.Argument(help="The name that they sign in with.")]


@app.command()
def invite(
    name: UserName,
    url: Annotated[
        str | None,
        typer.Option(
            envvar="CORISK_PUBLIC_URL",
            help="Where browsers reach the service. Default: where it last listened.",
        ),
    ] = None,
) -> None:
    """Print a link that works once, for three days. It also resets a forgotten password."""
    from service.access import accounts
    from service.address import last_address
    from service.settings import ServiceSettings

    settings = ServiceSettings()
    if not settings.has_passwords:
        raise UserError(
            "Users sign in through the provider, unless CORISK_OIDC_KEEP_PASSWORDS=true."
        )
    url = url or last_address(settings) or f"http://{LOOPBACK}:{SERVICE_PORT}"
    with service_database() as database:
        print(f"{url.rstrip('/')}/invitation/{accounts.invite(database, name)}")


@app.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List users and open invitations."""
    from service.access import accounts

    with service_database() as database:
        print_listing("users", accounts.listing(database), as_json=as_json)


@app.command()
def disable(name: UserName) -> None:
    """Sign a user out everywhere, and keep them out until they are invited or enabled."""
    from service.access import accounts

    with service_database() as database:
        accounts.disable(database, name)
    remark(f"Disabled {name}.")


@app.command()
def enable(name: UserName) -> None:
    """Let a disabled user of a provider or a health record back in."""
    from service.access import accounts

    with service_database() as database:
        accounts.enable(database, name)
    remark(f"Enabled {name}.")
