"""Published studies as recipes: one TOML file each, built from the shared parts."""

import tomllib
from pathlib import Path

from pipelines.recipes.recipe import Recipe
from schemas.errors import NotFoundError

FOLDER = Path(__file__).parent


def recipe_names() -> list[str]:
    """The names of the built-in recipes, one for each paper."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_recipe(name: str) -> Recipe:
    if name not in recipe_names():
        raise NotFoundError(
            f"There is no recipe {name!r}; choose from {', '.join(recipe_names())}."
        )
    document = tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    return Recipe.model_validate(document | {"name": name})
