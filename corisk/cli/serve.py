"""`corisk serve`, `corisk ui`, `corisk bootstrap` and `corisk up`"""

from typing import Annotated

import typer

from corisk.admin.ports import LOOPBACK, SERVICE_PORT, UI_PORT, Port, require_free
from corisk.console import remark


def up(
    port: Port = SERVICE_PORT,
    ui_port: Annotated[int, typer.Option(min=1, max=65535, help="MLflow's port.")] = UI_PORT,
) -> None:
    from corisk.admin.stack import run_stack

    run_stack(port, ui_port)


def bootstrap() -> None:
    """Those that already have a champion are left as they are."""
    from corisk.admin import bootstrap
    from scoring.storage.settings import Settings

    bootstrap.bootstrap(Settings())


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = LOOPBACK,
    port: Port = SERVICE_PORT,
    workers: Annotated[int, typer.Option(min=1, help="Processes: one for each core.")] = 1,
) -> None:
    from service import server

    require_free(host, port)
    server.serve(host, port, workers)


def ui(port: Port = UI_PORT) -> None:
    from corisk.admin.mlflow_ui import remote_ui, run_ui
    from scoring.storage.settings import Settings

    settings = Settings()
    if address := remote_ui(settings):
        remark(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {address}")
        return
    require_free(LOOPBACK, port)
    remark(f"The MLflow UI is starting at http://{LOOPBACK}:{port}")
    remark('Choose "Model training" at its top left to see the runs and models.')
    run_ui(settings, port)
