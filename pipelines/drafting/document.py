"""Writes a draft as TOML that a person can read and correct."""

import textwrap
from collections.abc import Iterable, Sequence

import tomlkit

from pipelines.drafting.column import DraftColumn
from schemas.base import Document
from schemas.definition import Definition

TIMING_ADVICE = (
    "Only you know what was recorded after the moment of prediction. Such a column makes a model "
    "look better than it is: delete it from the definition, or draft again with "
    "`--exclude A,B --force`."
)
_FIELD_ADVICE = (
    "No unit, sex code or possible range can be told from a table, so add what you know. A number "
    'takes `unit = "mmHg"` and `range = [50, 320]`, beyond which a value is refused. A category '
    'takes names for its codes, as in `categories.female = [1]`. `role = "age"` and `role = "sex"` '
    "mark the fields that may never be missing. A range written below only fences off wild values."
)


def write_document(definition: Definition, columns: Sequence[DraftColumn]) -> str:
    """`definition` holds the columns that are kept. The others become comments."""
    top = definition.model_dump(include={"title", "max_features"})
    blocks = [
        _comment("Drafted by `corisk init`. Read it through before you train.", TIMING_ADVICE),
        _pairs(top),
        _comment("Rows of one patient stay in one fold.")
        + (_pairs({"group": definition.group}) if definition.group else '# group = "COLUMN"\n'),
        _comment(
            "Check that `positive` is the outcome and not its absence. Every reply carries "
            "`label`. For a future event, add `horizon_years`."
        )
        + _section("outcome", definition.outcome),
        _comment("Say whom the model is for. With `ranges.COLUMN = [18, 90]`, others are refused.")
        + f"[population]\n{_pairs({'label': definition.population.label})}",
        _section("source", definition.source),
        _comment(_FIELD_ADVICE),
    ]
    blocks += [_field(column) for column in columns if not column.left_out]
    for column in columns:
        if column.left_out:
            note = f"LEFT OUT: {column.name}. {column.left_out}"
            if column.field:
                lines = _section(_key_of(column), column.field).splitlines(keepends=True)
                note += " To put it back, uncomment these lines."
                blocks.append(_comment(note) + "".join(f"# {line}" for line in lines))
            else:
                blocks.append(_comment(note))
    return "\n".join(blocks)


def _field(column: DraftColumn) -> str:
    assert column.field
    doubts = [f"REVIEW: {doubt}" for doubt in column.doubts]
    return _comment(*doubts, *column.remarks) + _section(_key_of(column), column.field)


def _key_of(column: DraftColumn) -> str:
    return f"fields.{tomlkit.key(column.name).as_string()}"


def _section(key: str, document: Document) -> str:
    values = document.model_dump(mode="json", exclude_defaults=True)
    labels: Iterable[str] = values.pop("categories", ())
    categories = "".join(f"categories.{tomlkit.key(label).as_string()} = []\n" for label in labels)
    return f"[{key}]\n{_pairs(values)}{categories}"


def _pairs(values: dict[str, object]) -> str:
    return "".join(f"{key} = {tomlkit.item(value).as_string()}\n" for key, value in values.items())


def _comment(*paragraphs: str) -> str:
    printable = ("".join(c if c.isprintable() else " " for c in text) for text in paragraphs)
    return "".join(f"# {line}\n" for text in printable for line in textwrap.wrap(text, 98))
