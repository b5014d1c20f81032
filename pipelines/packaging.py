"""A fitted pipeline and its evidence as a version that can be stored."""

import hashlib
import math
import platform
from importlib.metadata import version

import numpy as np

from pipelines.candidate import Candidate, Pipeline, clip_ranges, is_additive
from pipelines.cohort import Cohort
from pipelines.evaluation.choice import HIGHEST_THRESHOLD, SENSITIVITY, Choice
from pipelines.evaluation.study import fields_of
from pipelines.export import check_parity, export_graph, reference_rows
from pipelines.preparation.base import rounded_quantile
from schemas.card import Card, Reference, Stability, Threshold
from schemas.definition import Definition
from schemas.evidence import Evidence
from schemas.fields import Value
from schemas.training import Training
from scoring.statistics.drift import profile_input
from scoring.storage.stored import StoredModel

_LIBRARIES = ("corisk", "scikit-learn", "lightgbm", "numpy", "onnx", "onnxruntime", "mlflow")


def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def describe_threshold(definition: Definition, option: float | None, choice: Choice) -> Threshold:
    if option:
        return Threshold(
            value=option, origin="option", note="The threshold was chosen at training."
        )
    if definition.threshold:
        note = "The threshold is set in the dataset's definition."
        return Threshold(value=definition.threshold, origin="definition", note=note)
    note = (
        f"The threshold is the highest, up to {HIGHEST_THRESHOLD:.0%}, that kept {SENSITIVITY:.0%} "
        "sensitivity out of fold. It is statistical, not clinical."
    )
    return Threshold(value=choice.threshold, origin="statistical", note=note)


def package(
    cohort: Cohort,
    candidate: Candidate,
    pipeline: Pipeline,
    choice: Choice,
    threshold: Threshold,
    stability: Stability,
    training: Training,
    evidence: Evidence,
) -> StoredModel:
    """Fails unless the graph answers as the pipeline does."""
    definition, features = cohort.definition, fields_of(pipeline["select"])
    fields, X = definition.fields, cohort.X[features]
    line = choice.calibration.slope, choice.calibration.intercept
    graph = export_graph(pipeline, *line)
    decimals = {name: fields[name].decimals for name in features}
    check_parity(graph, pipeline, *line, X, decimals, definition.levels, training.seed)

    reference = None
    if not is_additive(pipeline):
        rows, weights = reference_rows(X, definition.levels, training.seed)
        reference = Reference(rows=rows.tolist(), weights=weights.tolist())
    held = clip_ranges(pipeline)
    card = Card(
        definition=without_location(definition),
        inputs={n: profile_input(X[n].to_numpy(), fields[n], held.get(n)) for n in features},
        graph_sha256=hashlib.sha256(graph).hexdigest(),
        calibration=choice.calibration,
        threshold=threshold,
        reference=reference,
        stability=stability,
        keeps_patient_rows=candidate.keeps_patient_rows,
        example={name: typical_value(cohort, name) for name in definition.needed(features)},
        training=training,
        evidence=evidence,
        limits=definition.source.limits,
    )
    return StoredModel.of(graph, card)


def without_location(definition: Definition) -> Definition:
    """Cards are shown to callers, who have no business with where the table is kept."""
    source = definition.source.model_copy(update={"path": None})
    return definition.model_copy(update={"source": source})


def typical_value(cohort: Cohort, name: str) -> Value:
    """The commonest category or a rounded median, which is no one patient's value."""
    definition, values = cohort.definition, cohort.X[name].dropna().to_numpy()
    field = definition.fields[name]
    if field.labels:
        return field.value_of(float(np.bincount(values.astype(np.intp), minlength=1).argmax()))
    low, high = definition.population.ranges.get(name) or field.range or (-math.inf, math.inf)
    median = rounded_quantile(values, 0.5) if len(values) else (low + high) / 2
    return float(np.clip(round(median) if field.whole else median, low, high))
