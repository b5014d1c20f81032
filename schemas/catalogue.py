"""Finds dataset definitions: those built in, and a hospital's own in its home folder."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from schemas.base import first_fault
from schemas.definition import FIELD_LISTS, Definition
from schemas.errors import NotFoundError, UserError
from schemas.text.messages import Command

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
    """A built-in definition, or one in `own_folder`. A fault in its file raises `UserError`."""
    paths = definition_paths(own_folder)
    if name not in paths:
        raise NotFoundError(
            f"There is no dataset {name!r}: choose from {', '.join(paths)}, or define it with ",
            Command("init"),
            ".",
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
    return base.model_dump() | _rules_about(base, set(fields), own) | own | {"fields": fields}


def _rules_about(base: Definition, kept: set[str], own: dict[str, Any]) -> dict[str, Any]:
    """The base's rules, less those about fields that are not kept or are ruled otherwise."""
    overruled = {"always": own.get("never"), "never": own.get("always")}
    rules: dict[str, Any] = {
        key: [
            name
            for name in getattr(base, key)
            if name in kept
            and not (isinstance(other := overruled.get(key), list) and name in other)
        ]
        for key in FIELD_LISTS
    }
    if "population" not in own:  # an exclusion can be optional too
        rules["optional"] += [name for name in base.optional if name in base.population.exclusions]
    rules["derive"] = [name for name in rules["derive"] if set(base.sources_of(name)) <= kept]
    rules["contradictions"] = [values for values in base.contradictions if values.keys() <= kept]
    rules["at_most"] = {low: high for low, high in base.at_most.items() if {low, high} <= kept}
    return rules
