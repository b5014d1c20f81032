"""The preparation steps as operators. Each takes a tensor and gives what the fitted step would."""

import numpy as np

from pipelines.columns import Indicators
from pipelines.graphs.writer import DOUBLE, GraphWriter
from pipelines.preparation.capping import RangeCapper
from pipelines.preparation.imputation import ChainedImputer, MedianImputer
from pipelines.preparation.scaling import Scaler


def write_capper(graph: GraphWriter, capper: RangeCapper, values: str) -> str:
    clipped = graph("Min", graph("Max", values, capper.low_), capper.high_)  # both pass NaN on
    if not capper.zero_apart_.any():
        return clipped
    is_apart = graph("And", graph("Equal", values, 0.0), capper.zero_apart_)
    return graph("Where", is_apart, 0.0, clipped)


def write_indicators(graph: GraphWriter, columns: Indicators, values: str) -> str:
    if not columns.nominal.any():
        return values
    spread = graph("Gather", values, columns.owners, axis=1)
    matches = graph("Cast", graph("Equal", spread, columns.codes.astype(np.float64)), to=DOUBLE)
    return graph("Where", graph("Or", graph("IsNaN", spread), ~columns.nominal), spread, matches)


def write_scaler(graph: GraphWriter, scaler: Scaler, values: str) -> str:
    design = graph.filled(write_indicators(graph, scaler.columns_, values), scaler.means_)
    return graph("Div", graph("Sub", design, scaler.offsets_), scaler.scales_)


def write_imputer(graph: GraphWriter, imputer: MedianImputer | ChainedImputer, values: str) -> str:
    if isinstance(imputer, MedianImputer):
        return graph.filled(values, imputer.fills_)

    scaler = imputer.scaler_
    owners, first = scaler.columns_.owners, scaler.columns_.first
    lacking = graph("And", graph("IsNaN", values), imputer.levels_ == 0)
    gaps = graph("Cast", lacking, to=DOUBLE)
    design = write_scaler(graph, scaler, values)  # the chain, too, starts from the means
    for column, predictors, regression in imputer.chain_.imputation_sequence_:
        # Adding (prediction - present value) moves the column to its prediction.
        weights, only = np.zeros((len(owners), 1)), np.arange(len(owners)) == column
        weights[predictors, 0], weights[column] = regression.coef_, -1
        change = graph("Add", graph("MatMul", design, weights), regression.intercept_)
        change = graph("Mul", change, graph("Gather", gaps, [owners[column]], axis=1))
        design = graph("Add", design, graph("MatMul", change, only[None].astype(np.float64)))
    unscaled = graph("Add", graph("Mul", design, scaler.scales_), scaler.offsets_)
    return graph("Where", lacking, graph("Gather", unscaled, first, axis=1), values)
