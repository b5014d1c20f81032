"""A whole fitted pipeline as one graph."""

import pkgutil
from typing import Any

import numpy as np

from pipelines.candidate import Pipeline, fitted_steps, is_additive
from pipelines.columns import Estimator
from pipelines.graphs.exporters import preparation
from pipelines.graphs.exporters.additive import additive_form, write_additive
from pipelines.graphs.exporters.forest import Forest
from pipelines.graphs.writer import GraphWriter
from pipelines.models.encoded import OnRanks, OnScaled
from pipelines.models.voting import Vote
from schemas.errors import UserError


def export_graph(pipeline: Pipeline, slope: float, intercept: float) -> bytes:
    """The graph from "inputs" to "log_odds", calibrated as `slope * raw + intercept`.

    "inputs" has one column for each selected field, with NaN for "not measured". An additive
    pipeline's graph also gives "contributions", and the default model's "standard_error". The same
    fit always gives the same bytes.
    """
    steps, graph = fitted_steps(pipeline), GraphWriter()
    model, slope, intercept = steps["model"], float(slope), float(intercept)
    if steps["select"].comparison_only or getattr(model, "rule", None) == "hard-vote":
        raise UserError(
            "Principal components and hard votes are for comparison only; "
            "store a selector of fields, or a soft vote."
        )
    capper = steps["cap"]
    if is_additive(pipeline):
        form = additive_form(pipeline).calibrated(slope, intercept)
        numbers = np.flatnonzero((capper.levels_ == 0) & ~capper.anchor_).tolist()
        outputs = write_additive(graph, form, "inputs", numbers)
        return graph.serialise(len(capper.fields_), outputs)

    values = preparation.write_capper(graph, capper, "inputs")
    if "impute" in steps:
        values = preparation.write_imputer(graph, steps["impute"], values)
    calibrated = graph("Add", graph("Mul", _bounded(graph, model, values), slope), intercept)
    return graph.serialise(len(capper.fields_), {"log_odds": graph.bounded(calibrated)})


def _bounded(graph: GraphWriter, model: Estimator, values: str) -> str:
    """Any model's log-odds, held inside the probability floor."""
    if isinstance(model, OnRanks):
        return _trees_over_draws(graph, model, values)
    if isinstance(model, OnScaled):
        design = preparation.write_scaler(graph, model.scaler_, values)
        return graph.bounded(_writer(model)(graph, model.estimator_, design))
    if isinstance(model, Vote):
        members = [_bounded(graph, member, values) for member in model.members_]
        if model.rule == "logit-mean":
            return graph("Div", graph("Sum", *members), float(len(members)))
        risks = [graph("Sigmoid", member) for member in members]
        return graph.bounded_log_odds(graph("Div", graph("Sum", *risks), float(len(members))))
    form = model.additive_._replace(uncertainty=None)
    return graph.bounded(write_additive(graph, form, values)["log_odds"])


def _writer(model: OnScaled | OnRanks) -> Any:
    if not model.writer:
        kind = type(model.estimator).__name__
        raise UserError(f"{kind} cannot be stored: give its entry a `writer`.")
    return pkgutil.resolve_name(model.writer)


def _trees(graph: GraphWriter, model: OnRanks, columns: str) -> str:
    """The bounded log-odds for complete rows of the model's columns."""
    forest = Forest(model.binner_.edge_above)
    start = _writer(model)(forest, model.estimator_)
    total = graph("Reshape", forest.write(graph, columns), [-1])
    if start is None:
        return graph.bounded_log_odds(total)
    return graph.bounded(graph("Add", total, start))


def _trees_over_draws(graph: GraphWriter, model: OnRanks, values: str) -> str:
    """Rows that lack a category are completed once for each draw, and go through the same trees."""
    columns = model.binner_.columns_
    if not model.levels_.any():
        return _trees(graph, model, values)
    draws = np.where(model.levels_ > 0, model.draws_, 0.0)  # numbers are imputed by now
    has_gap = graph("IsNaN", graph("ReduceSum", values, [1], keepdims=0))
    gaps = graph("Reshape", graph("NonZero", has_gap), [-1])
    partial = graph("Unsqueeze", graph("Gather", values, gaps), [1])
    completed = graph("Flatten", graph.filled(partial, draws), axis=2)
    rows = graph("Concat", values, completed, axis=0)
    log_odds = _trees(graph, model, preparation.write_indicators(graph, columns, rows))

    count = graph("Shape", has_gap)
    drawn = graph("Slice", log_odds, count, [np.iinfo(np.int64).max])
    means = graph("ReduceMean", graph("Reshape", drawn, [-1, len(draws)]), [1], keepdims=0)
    return graph("ScatterElements", graph("Slice", log_odds, [0], count), gaps, means)
