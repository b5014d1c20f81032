"""A fitted pipeline as a version that can be stored."""

import hashlib
from functools import partial

from pipelines.candidate import Candidate, Pipeline, clip_ranges, is_additive
from pipelines.graphs.card_parts import given_threshold, typical_value, without_location
from pipelines.graphs.equations import compose
from pipelines.graphs.exporters.formula import formula_of
from pipelines.graphs.exporters.parity import check_parity
from pipelines.graphs.exporters.pipeline import export_graph
from pipelines.graphs.exporters.reference import reference_rows
from pipelines.training.narrowing import narrowed_to
from pipelines.training.search.choice import HIGHEST_THRESHOLD, SENSITIVITY, Choice
from pipelines.training.search.study import ANCHOR, Study, columns_of
from schemas.card import Background, Calibration, Card, Threshold
from schemas.definition import Definition
from scoring.statistics.drift import profile_input
from scoring.storage.files import StoredModel


def describe_threshold(definition: Definition, option: float | None, choice: Choice) -> Threshold:
    """The threshold and where it came from: the option, the definition, or else the choice."""
    if given := given_threshold(definition, option, "training"):
        return given
    note = (
        f"The threshold is the highest, up to {HIGHEST_THRESHOLD:.0%}, that kept {SENSITIVITY:.0%} "
        "sensitivity out of fold. It is statistical, not clinical."
    )
    if definition.bands:
        note += " It was then moved to an edge of the bands, downward where there is one."
    return Threshold(value=choice.threshold, origin="statistical", note=note)


def package(
    study: Study,
    candidate: Candidate,
    pipeline: Pipeline,
    calibration: Calibration,
    threshold: Threshold,
    start: StoredModel | None = None,
) -> StoredModel:
    """The candidate's fitted pipeline as a version, which has no evidence yet.

    `start` is the version that gave the study its anchor. Raises `UserError` unless the graph
    answers as the pipeline does.
    """
    cohort, columns = study.cohort, columns_of(pipeline["select"])
    definition, X = cohort.definition, study.X[columns]
    line = calibration.slope, calibration.intercept
    graph = export_graph(pipeline, *line)
    decimals = {name: field.decimals for name, field in definition.fields.items()} | {ANCHOR: 6}
    check_parity(graph, pipeline, *line, X, decimals, definition.levels, study.seed)

    typical = partial(typical_value, cohort)
    features, reference, reference_patient = columns, None, None
    if start:
        graph, features, reference, reference_patient = compose(
            start, definition, cohort.X, graph, columns, ANCHOR, typical
        )
    elif not is_additive(pipeline):
        rows, weights = reference_rows(X, definition.levels, study.seed)
        reference = Background(rows=rows.tolist(), weights=weights.tolist())
    clipped = clip_ranges(pipeline)
    card = Card(
        definition=without_location(definition),
        inputs={
            name: profile_input(
                cohort.X[name].to_numpy(), definition.fields[name], clipped.get(name)
            )
            for name in features
        },
        graph_sha256=hashlib.sha256(graph).hexdigest(),
        calibration=calibration,
        threshold=threshold,
        reference=reference,
        reference_patient=reference_patient,
        keeps_patient_rows=candidate.keeps_patient_rows
        or bool(start and start.card.keeps_patient_rows),
        example={name: typical(name) for name in definition.needed(features)},
        formula=formula_of(pipeline, *line, X, definition, definition.start_from),
        equation=start.card.equation if start and start.card.provenance == "published" else None,
        limits=definition.source.limits,
    )
    return StoredModel.of(graph, narrowed_to(cohort, card) if start else card)
