"""Finds dataset definitions: those built in, and a hospital's own in its home folder."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from schemas.base import first_fault
from schemas.definition import Definition
from schemas.errors import NotFoundError, UserError
from schemas.settings import Settings

BUILT_IN_DIR = Path(__file__).with_name("datasets")


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_DIR.glob("*.toml"))


def definition_paths(settings: Settings) -> dict[str, Path]:
    """A built-in name always means the built-in definition."""
    folders = (settings.datasets_dir, BUILT_IN_DIR)
    return dict(sorted({p.stem: p for folder in folders for p in folder.glob("*.toml")}.items()))


def load_definition(name: str, settings: Settings) -> Definition:
    paths = definition_paths(settings)
    try:
        return Definition.model_validate(_read(name, paths) | {"name": name})
    except ValidationError as error:
        raise UserError(f"Correct {paths[name]}: {first_fault(error)}.") from None


def _read(name: str, paths: dict[str, Path]) -> dict[str, Any]:
    if name not in paths:
        raise NotFoundError(
            f"There is no dataset {name!r}: choose from {', '.join(paths)}, "
            "or define it with `corisk init`."
        )
    try:
        document = tomllib.loads(paths[name].read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"Correct {paths[name]}, which is not UTF-8 TOML: {error}.") from None
    if "extends" not in document:
        return document

    others = {other: path for other, path in paths.items() if other != name}
    base = _read(str(document.pop("extends")), others)
    fields = base.get("fields", {})
    kept = document.pop("keep", fields)
    if unknown := [field for field in kept if field not in fields]:
        raise UserError(f"Correct {paths[name]}: `keep` names the unknown field {unknown[0]!r}.")
    own_fields = document.get("fields", {})
    return base | document | {"fields": {field: fields[field] for field in kept} | own_fields}
