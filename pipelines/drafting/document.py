"""Writes a draft as TOML that a person can read and correct."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from pipelines.drafting.decision import Decision
from pipelines.tables.layout import Layout
from schemas.base import Document
from schemas.definition import Definition
from schemas.fields import ClinicalField
from schemas.text.messages import Message, Option, for_shell

_FIELD_ADVICE = (
    "No unit, sex code or possible range can be told from a table, so add what you know. "
    '`standard = "systolic_bp"` brings them all for a common field. Otherwise a number takes '
    '`unit = "mmHg"` and `range = [50, 320]`, beyond which a value is refused, and a category '
    "takes names for its codes, as in `categories.female = [1]`. A range written below only "
    "fences off outliers."
)
_ROW_KEYS = {*Layout._fields, "excluded", "site", "date", "date_order"}


def timing_advice() -> str:
    return Message(
        "Only you know what was recorded after the moment of prediction. Such a column makes a "
        "model look better than it is: delete it from the definition, or draft again with ",
        Option("exclude", ["A", "B"]),
        " and ",
        Option("force", True),
        ".",
    )


def write_document(definition: Definition, columns: Sequence[Decision]) -> str:
    """`definition` holds the columns that are kept. The others become comments."""
    top = definition.model_dump(include={"title", "max_features"})
    top |= _given(definition, include={"subgroups", "start_from"})
    on_outcome = "Check that `positive` is the outcome, not its absence. Replies carry `label`."
    if not definition.outcome.horizon_years:
        on_outcome += " For a future event, add `horizon_years`."
    blocks = [
        _comment("Drafted by `corisk init`. Read it through before you train.", timing_advice()),
        _pairs(top),
        _comment("Rows of one patient stay in one fold.")
        + ("" if definition.group is not None else '# group = "COLUMN"\n')
        + _pairs(_given(definition, include=_ROW_KEYS)),
        _comment(on_outcome) + f"[outcome]\n{_pairs(_given(definition.outcome))}",
        _comment("Say whom the model is for. With `ranges.COLUMN = [18, 90]`, others are refused.")
        + f"[population]\n{_pairs({'label': definition.population.label})}",
        f"[source]\n{_pairs(_given(definition.source))}",
        _comment(_FIELD_ADVICE),
    ]
    blocks += [_kept(column) for column in columns if not column.left_out]
    blocks += [_left_out(column) for column in columns if column.left_out]
    return "\n".join(blocks)


def _kept(column: Decision) -> str:
    doubts = [f"REVIEW: {doubt}" for doubt in column.doubts]
    return _comment(*doubts, *column.remarks) + _section(column)


def _left_out(column: Decision) -> str:
    note = f"LEFT OUT: {column.name}. {for_shell(column.left_out)}"
    if not column.field:
        return _comment(note)
    lines = "".join(f"# {line}\n" for line in _section(column).removesuffix("\n").split("\n"))
    return _comment(f"{note} To put it back, uncomment these lines.") + lines


def _section(column: Decision) -> str:
    field = column.field
    assert field
    values = _given(field)
    if field.standard:
        # What the standard field supplies is not written again.
        named = {key: values[key] for key in ("standard", "unit") if key in values}
        supplied = _given(ClinicalField.model_validate(named))
        values = named | {key: value for key, value in values.items() if supplied.get(key) != value}
    return f"[fields.{tomlkit.key(column.name).as_string()}]\n{_pairs(values)}"


def _given(document: Document, include: set[str] | None = None) -> dict[str, Any]:
    return document.model_dump(mode="json", include=include, exclude_defaults=True)


def _pairs(values: Mapping[str, Any], prefix: str = "") -> str:
    lines = []
    for key, value in values.items():
        name = prefix + tomlkit.key(key).as_string()
        if isinstance(value, dict):
            lines.append(_pairs(value, f"{name}."))
        else:
            lines.append(f"{name} = {tomlkit.item(value).as_string()}\n")
    return "".join(lines)


def _comment(*paragraphs: str) -> str:
    printable = (
        "".join(c if c.isprintable() else " " for c in for_shell(text)) for text in paragraphs
    )
    return "".join(f"# {line}\n" for text in printable for line in textwrap.wrap(text, 98))
