"""`corisk.describe`"""

from pathlib import Path
from typing import TYPE_CHECKING

from corisk.api.arguments import checked
from schemas.equation import equation_names
from schemas.errors import UserError
from schemas.options import FilePath
from schemas.pathway import PATHWAYS_DIR, pathway_names
from schemas.text.messages import Option
from scoring.storage.atomic import replacing
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings

if TYPE_CHECKING:
    from pipelines.evidence.description import Description
    from pipelines.evidence.description.pathway import PathwayDescription


@checked
def describe(
    name: str, *, version: int | None = None, report: FilePath | None = None
) -> "Description | PathwayDescription":
    """The whole model: its formula with odds ratios and a points chart, or its equation.

    `version` is by default the one in service. With `report`, its HTML report is saved there.
    Print the result to read it. A pathway gives its rules, and has no report.
    """
    from pipelines.evidence.description import describe_version
    from scoring.inference.scorer import Scorer

    stored, version = fetch_version(Settings(), name, version)
    if stored.card.pathway:
        from pipelines.evidence.description.pathway import describe_pathway

        if report:
            raise UserError(
                f"{name} is a pathway, which has no report: leave out ", Option("report"), "."
            )
        return describe_pathway(stored.card, version)
    if report:
        from pipelines.evidence.report import render_report

        with replacing(Path(report)) as file:
            file.write(render_report(stored, version))
    return describe_version(Scorer(stored), version)


def fetch_version(
    settings: Settings, name: str, version: int | None
) -> tuple[StoredModel, int | None]:
    """A version, by default the one in service, and its number.

    A built-in equation or pathway need not be registered to be looked at, and then has no number.
    """
    registry = Registry(settings)
    if version is None and name in equation_names() and name not in registry.entries():
        from pipelines.graphs.equations import load_equation

        return load_equation(name), None
    if version is None and name in pathway_names() and name not in registry.entries():
        from pipelines.graphs.pathways.compiler import compile_pathway

        return compile_pathway(PATHWAYS_DIR / f"{name}.toml", name).stored, None
    version = registry.in_service(name) if version is None else version
    return registry.fetch(name, version), version
