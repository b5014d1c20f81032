"""Finds dataset definitions: those built in, and a hospital's own in its home folder."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from schemas.base import first_fault
from schemas.definition import Definition
from schemas.errors import NotFoundError, UserError

BUILT_IN_DIR = Path(__file__).with_name("datasets")


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN_DIR.glob("*.toml"))


def definition_paths(own_folder: Path) -> dict[str, Path]:
    """A built-in name always means the built-in definition."""
    folders = (own_folder, BUILT_IN_DIR)
    return dict(sorted({p.stem: p for folder in folders for p in folder.glob("*.toml")}.items()))


class _Extension(BaseModel):
    """What a definition takes from another. Its remaining keys replace the other's."""

    extends: str
    keep: list[str] | None = None
    fields: dict[str, Any] = {}


def load_definition(name: str, own_folder: Path) -> Definition:
    paths = definition_paths(own_folder)
    if name not in paths:
        raise NotFoundError(
            f"There is no dataset {name!r}: choose from {', '.join(paths)}, "
            "or define it with `corisk init`."
        )
    return _load(name, paths)


def _load(name: str, paths: dict[str, Path]) -> Definition:
    try:
        document = tomllib.loads(paths[name].read_text(encoding="utf-8-sig"))
        if "extends" in document:
            document = _extended(document, {n: path for n, path in paths.items() if n != name})
        return Definition.model_validate(document | {"name": name})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"Correct {paths[name]}, which is not UTF-8 TOML: {error}.") from None
    except ValidationError as error:
        raise UserError(f"Correct {paths[name]}: {first_fault(error)}.") from None
    except ValueError as error:
        raise UserError(f"Correct {paths[name]}: {error}.") from None


def _extended(document: dict[str, Any], others: dict[str, Path]) -> dict[str, Any]:
    extension = _Extension.model_validate(document)
    if extension.extends not in others:
        raise ValueError(f"`extends` takes one of {', '.join(others)}")
    base = _load(extension.extends, others)
    kept = base.fields if extension.keep is None else extension.keep
    if unknown := [field for field in kept if field not in base.fields]:
        raise ValueError(f"`keep` names the unknown field {unknown[0]!r}")
    own = {key: value for key, value in document.items() if key not in _Extension.model_fields}
    fields = {field: base.fields[field] for field in kept} | extension.fields
    return base.model_dump() | own | {"fields": fields}
