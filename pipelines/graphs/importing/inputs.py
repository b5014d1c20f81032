"""Matches a model's inputs to a definition's fields, and feeds them as the model expects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from pipelines.graphs.writer import GraphWriter
from schemas.definition import Definition
from schemas.fields import ClinicalField, Code, normalise
from schemas.text.messages import Message, Option

_FRACTIONAL = (TensorProto.FLOAT, TensorProto.DOUBLE)
_WHOLE = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)


class Feed(NamedTuple):
    """One input of the model, and the fields that it takes, in order."""

    fields: list[str]
    element_type: int
    is_table: bool


class Inputs:
    """How a model takes patients: as one table, or with an input named after each field.

    `features` names the table's columns, which are otherwise all the definition's fields in order.
    A fault is a `ValueError`.
    """

    def __init__(
        self, graph: onnx.GraphProto, definition: Definition, features: Sequence[str]
    ) -> None:
        self._fields = definition.fields
        self._feeds = _feeds(graph, definition, features)
        self.features = [name for feed in self._feeds for name in feed.fields]
        # The fields whose input has a way to say "not measured".
        self.nullable = {n for f in self._feeds if f.element_type in _FRACTIONAL for n in f.fields}
        if len(set(self.features)) < len(self.features):
            raise ValueError("it takes one field twice")
        # A graph of corisk's own takes each label's position, whatever the table's codes are.
        is_ours = [each.name for each in graph.input] == ["inputs"] and any(
            each.name == "log_odds" for each in graph.output
        )
        self._codes: dict[str, Sequence[Code]] = {}
        for taken, feed in zip(graph.input, self._feeds, strict=True):
            for name in feed.fields:
                field = self._fields[name]
                if feed.element_type == TensorProto.STRING:
                    self._codes[name] = _texts(name, field, graph, taken.name)
                elif feed.element_type in _WHOLE and not (field.labels or field.whole):
                    raise ValueError(
                        f"it takes {name} as a whole number, which would drop its decimals: export "
                        "it with a float input, or give that field `whole = true`"
                    )
                elif field.labels:
                    self._codes[name] = _numbers(field, as_positions=is_ours)

    def describe(self) -> str:
        """What the model is given, for its owner to check."""
        parts = []
        for name in self.features:
            field = self._fields[name]
            coded = zip(field.labels, self._codes.get(name, ()), strict=True)
            how = ", ".join(f"{label} = {code}" for label, code in coded) or field.unit
            parts.append(f"{name} ({how})" if how else name)
        return ", ".join(parts)

    def write(self, writer: GraphWriter) -> list[str]:
        """The model's inputs, made from the graph's own."""
        return [self._tensor(writer, feed) for feed in self._feeds]

    def _tensor(self, writer: GraphWriter, feed: Feed) -> str:
        table = writer("Concat", *(self._column(writer, name) for name in feed.fields), axis=1)
        if feed.element_type != TensorProto.STRING:
            table = writer("Cast", table, to=feed.element_type)
        return table if feed.is_table else writer("Reshape", table, [-1])

    def _column(self, writer: GraphWriter, name: str) -> str:
        column = writer("Gather", "inputs", [self.features.index(name)], axis=1)
        if (codes := self._codes.get(name)) is None:
            return column
        if isinstance(codes[0], str):
            return writer.looked_up(column, np.array([*codes, ""], dtype=object))
        return writer.looked_up(column, np.array([*codes, np.nan], dtype=np.float64))


def _feeds(graph: onnx.GraphProto, definition: Definition, features: Sequence[str]) -> list[Feed]:
    known = {
        normalise(key): name
        for key, name in definition.aliases.items()
        if name in definition.fields
    }

    def field_named(key: str, kind: str) -> str:
        if normalise(key) not in known:
            raise ValueError(
                f"{kind} {key[:80]!r} is no field of {definition.name}, whose fields are "
                f"{', '.join(definition.fields)}"
            )
        return known[normalise(key)]

    feeds = []
    for taken in graph.input:
        tensor = taken.type.tensor_type
        dimensions = [each.dim_value for each in tensor.shape.dim]
        if tensor.elem_type not in (*_FRACTIONAL, *_WHOLE, TensorProto.STRING) or dimensions[2:]:
            raise ValueError(f"its input {taken.name[:80]!r} is no column or table of values")
        width = dimensions[1] if dimensions[1:] else len(dimensions)
        if len(graph.input) > 1 or (width == 1 and normalise(taken.name) in known):
            names = [field_named(taken.name, "its input")]
        else:
            skipped = () if width == len(definition.fields) else definition.never
            names = [field_named(key, "the feature") for key in features]
            names = names or [name for name in definition.fields if name not in skipped]
        if width and width != len(names):
            raise ValueError(
                Message(
                    f"its input {taken.name[:80]!r} has {width} columns, not the {len(names)} of "
                    f"{', '.join(names)}: name its columns in order with ",
                    Option("features"),
                )
            )
        feeds.append(Feed(names, tensor.elem_type, len(dimensions) != 1))
    if features and len(feeds) > 1:
        raise ValueError(Message("it names its own inputs: leave out ", Option("features")))
    return feeds


def _numbers(field: ClinicalField, *, as_positions: bool) -> Sequence[Code]:
    """The number that a table has for each label, or the positions if it has none for some."""
    numeric = [
        [code for code in field.categories.get(label, ()) if not isinstance(code, bool | str)]
        for label in field.labels
    ]
    has_codes = all(numeric) and not as_positions
    return [codes[0] for codes in numeric] if has_codes else range(len(field.labels))


def _texts(name: str, field: ClinicalField, graph: onnx.GraphProto, taken: str) -> list[str]:
    """The model's own text for each label. Its encoder would ignore any other in silence."""
    found = set()
    for known in _vocabularies(graph, taken):
        texts = {field.positions.get(normalise(text)): text for text in known}
        has_every_label = texts.keys() >= set(range(len(field.labels)))
        if field.labels and has_every_label and len(texts) == len(known):
            found.add(tuple(texts[place] for place in range(len(field.labels))))
    if len(found) != 1:
        raise ValueError(
            f"it takes {name} as text, and its words cannot be matched to that field's labels: "
            "add each word to its label's codes in the definition"
        )
    return list(found.pop())


def _vocabularies(graph: onnx.GraphProto, taken: str) -> Iterator[list[str]]:
    """The words of each encoder that the input reaches."""
    reached = {taken}
    for node in graph.node:
        if reached.isdisjoint(node.input):
            continue
        if words := [
            a.strings for a in node.attribute if a.name in ("cats_strings", "keys_strings")
        ]:
            yield [word.decode(errors="replace") for word in words[0]]
        else:
            reached.update(node.output)
