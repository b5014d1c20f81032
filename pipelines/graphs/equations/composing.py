"""Joins a starting version, and a local model that takes its log-odds, into one graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import pandas as pd

from pipelines.graphs.writer import GraphWriter
from schemas.card import Background, Card
from schemas.counterparts import Counterpart, counterparts
from schemas.definition import Definition
from schemas.errors import RefusedError
from schemas.fields import Value
from schemas.records import RecordSchema
from scoring.inference.graph import Graph
from scoring.storage.files import StoredModel

# The starting log-odds at which the local model is checked to follow them in a straight line.
_TRIED_LOG_ODDS = np.linspace(-15, 15, 61)


class Composed(NamedTuple):
    """The joined graph, and what its card must say. One of the two references is None."""

    graph: bytes
    features: list[str]
    reference: Background | None
    reference_patient: dict[str, Value] | None


def compose(
    start: StoredModel,
    definition: Definition,
    X: pd.DataFrame,
    graph: bytes,
    columns: Sequence[str],
    anchor: str,
    typical: Callable[[str], Value],
) -> Composed:
    """One graph over the fields of `definition`, which with `X` is what `extend` gave.

    `graph` is the local model's, whose inputs are `columns`. Among them `anchor` is the start's
    log-odds. `typical` gives a field's usual value, for the reference patient.

    Where the local model is additive and the start gives its own contributions, so does the joined
    graph: the start's, times the anchor's coefficient, plus the local terms.
    """
    found = counterparts(start.card.definition, definition)
    sources = [found[name] for name in start.card.features]
    used = {*columns, *(source.name for source in sources)}
    features = [name for name in definition.fields if name in used]
    writer = GraphWriter()
    taken = {name: writer("Gather", "inputs", [i], axis=1) for i, name in enumerate(features)}
    converted = [_converted(writer, taken[source.name], source) for source in sources]
    first = writer.include(onnx.load_from_string(start.graph), writer("Concat", *converted, axis=1))
    taken[anchor] = writer("Unsqueeze", first["log_odds"], [1])
    local_inputs = writer("Concat", *(taken[name] for name in columns), axis=1)
    local = writer.include(onnx.load_from_string(graph), local_inputs)
    outputs = {name: tensor for name, tensor in local.items() if name != "contributions"}

    patient = _reference_patient(start.card, found, definition, typical, features)
    slope = _anchor_slope(Graph(graph), [name == anchor for name in columns])
    if patient is None or slope is None or "contributions" not in first:
        # This imports scikit-learn, which an equation alone does not need.
        from pipelines.graphs.exporters.reference import reference_rows

        rows, weights = reference_rows(X[features], definition.levels, seed=0)
        reference = Background(rows=rows.tolist(), weights=weights.tolist())
        return Composed(writer.serialise(len(features), outputs), features, reference, None)

    row = RecordSchema(definition, features).check(patient).inputs
    at = {name: np.array([value]) for name, value in zip(features, row, strict=True)}
    start_at = Graph(start.graph).run(
        np.stack([np.asarray(s.convert(at[s.name])) for s in sources], 1)
    )
    at[anchor] = start_at.log_odds
    local_at = Graph(graph).run(np.stack([at[name] for name in columns], 1))

    def contributions(branch: GraphWriter) -> str:
        """Each graph's, less the reference patient's, moved to the joined graph's columns."""
        theirs = branch("Sub", first["contributions"], start_at.contributions)
        ours = branch("Sub", local["contributions"], local_at.contributions)
        # The anchor is no feature, so its own part falls away, and the start's take its place.
        names = np.array([*(source.name for source in sources), *columns])
        scales = np.repeat([slope, 1.0], [len(sources), len(columns)])
        places = scales[:, None] * (names[:, None] == np.array(features))
        return branch("MatMul", branch("Concat", theirs, ours, axis=1), places)

    outputs["contributions"] = writer.if_explaining(contributions)
    return Composed(writer.serialise(len(features), outputs), features, None, patient)


def _converted(writer: GraphWriter, column: str, source: Counterpart) -> str:
    """The column in the start's own unit, or with its labels in the start's own order."""
    if source.changes_nothing:
        return column
    count = len(source.source.labels)
    values = np.asarray(source.convert(np.arange(count or 2, dtype=np.float64)))
    if count:
        return writer.looked_up(column, np.append(values, np.nan))
    return writer("Add", writer("Mul", column, values[1] - values[0]), values[0])


def _anchor_slope(local: Graph, is_anchor: Sequence[bool]) -> float | None:
    """The anchor's coefficient, or None unless the model is additive and straight in it."""
    if not local.explains_itself:
        return None
    steps = np.diff(local.log_odds(np.where(is_anchor, _TRIED_LOG_ODDS[:, None], np.nan)))
    slopes = steps / np.diff(_TRIED_LOG_ODDS)
    return float(slopes.mean()) if np.ptp(slopes) < 1e-8 else None


def _reference_patient(
    start: Card,
    found: Mapping[str, Counterpart],
    definition: Definition,
    typical: Callable[[str], Value],
    features: Sequence[str],
) -> dict[str, Value] | None:
    """The start's own, with typical values of the other fields. None if it would be refused."""
    patient = {name: typical(name) for name in definition.needed(features)}
    if start.reference_patient:
        row = RecordSchema(start.definition, start.features).check(start.reference_patient).inputs
        for name, value in zip(start.features, row, strict=True):
            patient[found[name].name] = found[name].source_value(value)
    try:
        inputs = RecordSchema(definition, features).check(patient).inputs
    except RefusedError:
        return None
    return None if np.isnan(inputs).any() else patient
