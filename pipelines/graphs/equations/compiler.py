"""From an equation's file to a version that can be registered: the usual graph and card."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from pipelines.graphs.equations.assembly import assemble_risk
from pipelines.graphs.equations.file import EquationFile, correcting, read_equation, row_of
from pipelines.graphs.equations.graph import write_graph
from pipelines.graphs.equations.operations import RISK_FLOOR, Quantity, log_odds
from pipelines.graphs.equations.probes import answers_without, made_up_patients
from schemas.card import Background, Card, InputProfile, Threshold
from schemas.equation import EQUATIONS_DIR, equation_names
from schemas.errors import NotFoundError
from schemas.fields import Code, Value
from schemas.records import RecordSchema
from scoring.inference.graph import Graph
from scoring.storage.files import StoredModel


@cache
def load_equation(name: str) -> StoredModel:
    if name not in equation_names():
        raise NotFoundError(
            f"There is no built-in equation {name!r}: choose from {', '.join(equation_names())}."
        )
    return compile_equation(EQUATIONS_DIR / f"{name}.toml", name)


def compile_equation(path: Path, name: str) -> StoredModel:
    """The equation in a file, as a version called `name`. One file always gives the same bytes.

    It is refused unless it gives its worked examples, and a risk throughout its population.
    """
    with correcting(path):
        return _compile(read_equation(path, name))


def _compile(file: EquationFile) -> StoredModel:
    definition = file.definition
    inputs = {name: definition.fields[name] for name in file.inputs}
    if unbounded := [name for name, field in inputs.items() if not (field.labels or field.range)]:
        raise ValueError(f"give the field {unbounded[0]!r} its possible `range`")
    schema = RecordSchema(definition, file.inputs)
    risk = assemble_risk(file.equation, definition, file.inputs)
    reference = row_of(schema, file.reference_patient, "the `reference_patient`")
    if np.isnan(reference).any():
        raise ValueError("give the `reference_patient` every input, the optional ones too")
    essential = [i for i, name in enumerate(inputs) if name not in definition.optional]
    graph = write_graph(log_odds(risk), reference, essential)
    runner = Graph(graph)
    _check_is_a_risk(risk, runner, schema)
    for number, example in enumerate(file.examples, start=1):
        row = row_of(schema, example.patient, f"example {number}")
        given = float(expit(runner.log_odds(np.array([row]))[0]))
        if not abs(given - example.risk) <= example.within:
            raise ValueError(f"example {number} has the risk {given:.5f}, not {example.risk:g}")
    shown = file.examples[0].patient if file.examples else file.reference_patient
    assert definition.threshold
    card = Card(
        provenance="published",
        definition=definition,
        inputs=dict.fromkeys(inputs, InputProfile()),
        graph_sha256=hashlib.sha256(graph).hexdigest(),
        threshold=Threshold(
            value=definition.threshold, origin="guideline", note=file.threshold_note
        ),
        reference=None if runner.explains_itself else Background(rows=[reference], weights=[1]),
        reference_patient=_readable(schema, file.reference_patient),
        example=_readable(schema, shown),
        equation=file.equation,
        published_c=file.published_c,
        limits=definition.source.limits,
    )
    return StoredModel.of(graph, card)


def _readable(schema: RecordSchema, patient: dict[str, Code]) -> dict[str, Value]:
    return {name: x for name, x in schema.values_of(patient).items() if name in schema.needed}


def _check_is_a_risk(risk: Quantity, runner: Graph, schema: RecordSchema) -> None:
    """Catches a percentage for a proportion, a logarithm of 0, and an unguarded optional input."""
    definition, names = schema.definition, schema.features
    rows = made_up_patients(definition, names)
    answers = runner.log_odds(rows)
    if not np.isfinite(answers).all():
        raise ValueError(
            "the `risk` is not a number for some possible patients: narrow the "
            "`population.ranges`, and guard each logarithm and division"
        )
    # The log-odds are held within bounds, so only the risk itself shows that it passed them.
    if (np.abs(answers) >= -logit(2 * RISK_FLOOR)).any():
        risks = Graph(write_graph(risk, rows[0].tolist(), ())).log_odds(rows)
        if not ((risks >= 0) & (risks <= 1)).all():
            raise ValueError("the `risk` must be a proportion from 0 to 1 for every patient")
    for name in names:
        if name in definition.optional and not answers_without(runner, rows, names.index(name)):
            raise ValueError(
                f"{name} is optional, so say what holds without it, as in "
                f"'{name} if measured({name}) else 0'"
            )
