"""Wraps an imported model in the usual graph, tries it, and writes its card."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from scipy.special import expit

from pipelines.cohort import Cohort
from pipelines.graphs.card_parts import given_threshold, typical_value, without_location
from pipelines.graphs.equations.file import row_of
from pipelines.graphs.equations.probes import answers_without, made_up_patients, usual_span
from pipelines.graphs.importing.file import read_model, reason_of, registering
from pipelines.graphs.importing.inputs import Inputs
from pipelines.graphs.importing.outputs import class_labels, keep_only_the_risk, read_output
from pipelines.graphs.writer import DOUBLE, GraphWriter
from schemas.arrays import Floats
from schemas.card import Background, Card, InputProfile, Threshold
from schemas.definition import Definition
from schemas.fields import Value
from schemas.records import RecordSchema
from schemas.text.messages import Command, Message, Option
from scoring.inference.graph import Graph
from scoring.statistics.metrics import point_metrics
from scoring.storage.files import StoredModel

# In risk, between a patient who is scored alone and among others. It allows for single precision.
SAME_ANSWER = 1e-4
# Standard errors by which the AUROC may fall short of chance before the model is taken as reversed.
REVERSED_AT = 3
_UNTESTED = "This model was built elsewhere. corisk does not know what it learned from."
_ONE_HALF = Threshold(
    value=0.5,
    origin="statistical",
    note="No threshold was given, so it is one half. It is statistical, not clinical.",
)


class Imported(NamedTuple):
    """The version, and what its owner should check."""

    stored: StoredModel
    notes: list[str]


def import_model(
    path: Path,
    definition: Definition,
    cohort: Cohort | None = None,
    features: Sequence[str] = (),
    threshold: float | None = None,
) -> Imported:
    """The model in an ONNX file, as a version of `definition`.

    `features` names the columns of a model that takes one table. `cohort` is the definition's
    table, if there is one: it gives the reference patient, and shows a model that is wired wrongly.
    """
    chosen = given_threshold(definition, threshold, "registration") or _ONE_HALF
    definition.require_edge(chosen.value)
    with registering(path):
        model = read_model(path)
        inputs = Inputs(model.graph, definition, features)
        names, rows = inputs.features, made_up_patients(definition, inputs.features)
        graph = _wrapped(model, inputs, definition, rows)
        runner = Graph(graph)
        check_each_alone(runner, rows)
        optional = [
            name
            for name in definition.optional
            if name not in names
            or (name in inputs.nullable and answers_without(runner, rows, names.index(name)))
        ]
        served = Definition.model_validate(
            without_location(definition).model_dump()
            | {"optional": optional, "essential": [n for n in names if n not in optional]}
        )
        patient = {name: _usual(served, cohort, name) for name in served.needed(names)}
        reference = row_of(RecordSchema(served, names), patient, "a typical patient")
        card = Card(
            provenance="imported",
            definition=served,
            inputs=dict.fromkeys(names, InputProfile()),
            graph_sha256=hashlib.sha256(graph).hexdigest(),
            threshold=chosen,
            reference=Background(rows=[reference], weights=[1]),
            reference_patient=patient,
            example=patient,
            limits=(_UNTESTED,),
        )
        notes = [
            f"The model is given, in this order: {inputs.describe()}.",
            f"A record is refused if it leaves any of {', '.join(served.essential)} unmeasured.",
            chosen.note,
            _on_its_table(runner, cohort, names),
        ]
    return Imported(StoredModel.of(graph, card), notes)


def _wrapped(model: onnx.ModelProto, inputs: Inputs, definition: Definition, rows: Floats) -> bytes:
    """The model between the usual input and the log-odds. `rows` show what its output holds."""
    labels, name = class_labels(model.graph), keep_only_the_risk(model.graph)

    def ending_in(finish: Callable[[GraphWriter, str], str]) -> bytes:
        writer = GraphWriter()
        values = writer("Cast", writer.include(model, *inputs.write(writer))[name], to=DOUBLE)
        return writer.serialise(len(inputs.features), {"log_odds": finish(writer, values)})

    values = tried(ending_in(lambda writer, values: writer("Reshape", values, [-1])), rows)
    return ending_in(read_output(name, values, labels, definition.outcome).write)


def tried(graph: bytes, rows: Floats) -> Floats:
    """The model's output, with a row for each patient."""
    try:
        runner = Graph(graph)
        width = len(runner.log_odds(rows[:1]))
        values = runner.log_odds(rows).reshape(len(rows), width)
    except Exception as error:  # noqa: BLE001 (the runtime has a class for each of its statuses)
        raise ValueError(
            f"it does not run on a table of patients ({reason_of(error.__cause__ or error)}): "
            "export it for any number of rows"
        ) from None
    if not (values.size and np.isfinite(values).all()):
        raise ValueError(
            "it gives no number for some patients whom the definition accepts: narrow the "
            "fields' `range`"
        )
    if not np.ptp(values, axis=0).any():
        raise ValueError("it gives every patient the same answer")
    return values


def check_each_alone(runner: Graph, rows: Floats) -> None:
    """Requests are scored in batches, so no answer may depend on its neighbours."""
    together = runner.log_odds(rows)
    middling = np.argsort(np.abs(together))[:20]
    alone = np.concatenate([runner.log_odds(rows[[row]]) for row in middling])
    if not np.allclose(expit(alone), expit(together[middling]), rtol=0, atol=SAME_ANSWER):
        raise ValueError(
            "a patient's answer changes with the other rows, or from run to run: export it in "
            "evaluation mode"
        )


def _usual(definition: Definition, cohort: Cohort | None, name: str) -> Value:
    """The table's typical value, or else the first label or the middle of the range."""
    field = definition.fields[name]
    if cohort and cohort.X[name].notna().any():
        return typical_value(cohort, name)
    if field.labels:
        return field.value_of(0.0)
    low, high = usual_span(definition, name)
    # Most measurements have a long upper tail, so the usual value is nearer the geometric middle.
    middle = math.sqrt(low * high) if low > 0 else (low + high) / 2
    return float(np.clip(round(middle) if field.whole else float(f"{middle:.2g}"), low, high))


def _on_its_table(runner: Graph, cohort: Cohort | None, names: list[str]) -> str:
    """Refuses a model that ranks the definition's own patients the wrong way round."""
    if cohort:
        cohort = cohort.take(cohort.X[names].notna().all(axis=1).to_numpy() & cohort.outcome.known)
    if not cohort or not 0 < (events := int(cohort.y.sum())) < len(cohort):
        return Message("It has not been tried on any real patient: use ", Command("validate"), ".")
    risk = expit(runner.log_odds(cohort.X[names].to_numpy(np.float64)))
    auroc = point_metrics(cohort.y, risk, risk >= 0.5)["auroc"]
    error = math.sqrt((len(cohort) + 1) / (12 * events * (len(cohort) - events)))
    if auroc < 0.5 - REVERSED_AT * error:
        raise ValueError(
            Message(
                "it ranks the patients of the dataset's table worse than chance (AUROC "
                f"{auroc:.2f}): check which class is the outcome, and order its columns with ",
                Option("features"),
            )
        )
    return (
        f"On {len(cohort):,} rows of the dataset's table its AUROC is {auroc:.3f}, and its mean "
        f"risk {risk.mean():.1%}. If that is not what it gave where it was built, check the "
        "inputs above. It may have learned from those rows, so this is no validation."
    )
