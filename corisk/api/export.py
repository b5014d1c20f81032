"""`corisk.export`"""

from pathlib import Path

from corisk.api.arguments import checked
from corisk.api.description import fetch_version
from schemas.errors import UserError
from schemas.options import FilePath
from schemas.pathway import PATHWAYS_DIR, pathway_names
from schemas.text.messages import Option
from scoring.storage.atomic import replacing
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from scoring.storage.validations import validations_of


@checked
def export(name: str, file: FilePath, *, version: int | None = None) -> Path:
    """Write a whole version as one file, which `register` takes at another site.

    `version` is by default the one in service. Raises `UserError` for a version that holds
    patients' rows, as nearest neighbours do. A built-in pathway is written as its `.toml` file, for
    you to change and register under another name.
    """
    from pipelines.graphs.importing.exported import write_exported

    settings, path = Settings(), Path(file)
    if name in pathway_names():
        return _copy_pathway(name, path, version)
    if path.suffix.casefold() in (".toml", ".onnx"):
        raise UserError(f"{path} would be read as another kind of file: end its name in .corisk.")
    stored, version = fetch_version(settings, name, version)
    if pathway := stored.card.pathway:
        raise UserError(
            f"{name} is a pathway: give the other site the .toml file that you registered, and "
            f"export your own among its equations ({', '.join(pathway.models) or 'none'})."
        )
    kept = validations_of(Registry(settings).entry(name), version) if version else []
    # A later table that was too small to say does not lift a verdict.
    verdicts = [each.verdict for each in kept if each.verdict != "unclear"]
    with replacing(path) as opened:
        write_exported(stored, opened, is_unfit=verdicts[:1] == ["do-not-use"])
    return path


def _copy_pathway(name: str, path: Path, version: int | None) -> Path:
    if version is not None:
        raise UserError(
            "Only this release's file can be copied: leave out ", Option("version"), "."
        )
    if path.suffix.casefold() != ".toml":
        raise UserError(f"{name} is a pathway, and is copied as text: end the name in .toml.")
    if path.exists():
        raise UserError(f"{path} exists, and may hold your changes: choose another name.")
    with replacing(path) as opened:
        opened.write((PATHWAYS_DIR / f"{name}.toml").read_bytes())
    return path
