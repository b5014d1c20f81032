"""An equation's file: a definition whose fields are mostly standard ones, and the equation."""

import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, ValidationError

from schemas.base import Document, first_fault
from schemas.definition import Definition
from schemas.derived import DERIVATIONS
from schemas.equation import MAX_ENTRIES, Equation, PublishedC
from schemas.errors import RefusedError, UserError
from schemas.fields import Code
from schemas.records import RecordSchema

MAX_BYTES = 200_000
MAX_INPUTS = 40


class WorkedExample(Document):
    """A patient, and the risk that the paper gives them."""

    patient: dict[str, Code]
    risk: Annotated[float, Field(ge=0, le=1)]
    # Half the last digit of a percentage that is printed with one decimal.
    within: PositiveFloat = 0.0005


class EquationFile(Document):
    """The keys that only an equation has, and the definition that all the other keys make."""

    definition: Definition
    inputs: tuple[str, ...] = Field(min_length=1, max_length=MAX_INPUTS)
    # Where the definition's `threshold` comes from.
    threshold_note: str = "The threshold is set in the equation's file."
    reference_patient: dict[str, Code]
    examples: tuple[WorkedExample, ...] = Field((), max_length=MAX_ENTRIES)
    published_c: PublishedC | None = None
    equation: Equation


@contextmanager
def correcting(path: Path) -> Iterator[None]:
    """Turns a fault in a file's contents into an error that names the file."""
    try:
        yield
    except ValidationError as error:
        raise UserError(f"Correct {path}: {first_fault(error)}.") from None
    except ValueError as error:
        raise UserError(f"Correct {path}: {error}.") from None


def row_of(schema: RecordSchema, patient: Mapping[str, object], which: str) -> list[float]:
    """The inputs of a patient in a file, whom the `ValueError` of a refusal calls `which`."""
    try:
        return schema.check(dict(patient)).inputs
    except RefusedError as error:
        raise ValueError(f"{which} is refused ({str(error).rstrip('.')})") from None


def read_document(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file has at most {MAX_BYTES:,} bytes")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"it is not UTF-8 TOML ({error})") from None


def read_equation(path: Path, name: str) -> EquationFile:
    """The file's contents, for an equation called `name`. A fault in them is a `ValueError`."""
    document = read_document(path)
    if "equation" not in document:
        raise ValueError("it has no `[equation]`")
    own = {key: document.pop(key) for key in EquationFile.model_fields if key in document}
    definition = _definition(document | {"name": name}, _names(own, "inputs"))
    return EquationFile.model_validate(own | {"definition": definition})


def _definition(document: dict[str, Any], inputs: list[str]) -> Definition:
    """Spells out what the file leaves to the standard fields."""
    population, declared = _table(document, "population"), _table(document, "fields")
    derived = [DERIVATIONS[name] for name in _names(document, "derive") if name in DERIVATIONS]
    sources = [source for derivation in derived for source in derivation.sources]
    fields = _standard([*inputs, *sources, *_names(population, "requires")]) | declared
    if isinstance(population.get("exclusions"), list):
        population = population | {"exclusions": _standard(_names(population, "exclusions"))}
    if not inputs or len(set(inputs)) < len(inputs):
        raise ValueError("`inputs` lists each of the equation's inputs once")
    if "threshold" not in document:
        raise ValueError("give the `threshold`: the risk from which the guideline advises acting")
    # An equation never imputes.
    essential = [name for name in inputs if name not in _names(document, "optional")]
    spelt_out = {"fields": fields, "population": population, "essential": essential}
    return Definition.model_validate(document | spelt_out)


def _standard(names: list[str]) -> dict[str, Any]:
    return {name: {"standard": name} for name in names}


def _names(document: dict[str, Any], key: str) -> list[str]:
    names = document.get(key, [])
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"`{key}` is a list of field names")
    return names


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"`{key}` is a table")
    return table
