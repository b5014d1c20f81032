"""Adds a further slope and intercept to a stored graph."""

import onnx

from pipelines.export.writer import GraphWriter


def append_calibration(stored: bytes, slope: float, intercept: float) -> bytes:
    graph, outputs, n_fields = GraphWriter.continuing(onnx.load_from_string(stored))
    log_odds = graph("Add", graph("Mul", outputs["log_odds"], slope), intercept)
    if "contributions" not in outputs:
        return graph.serialise(n_fields, {"log_odds": graph.bounded(log_odds)})
    contributions = graph("Mul", outputs["contributions"], slope)
    return graph.serialise(n_fields, {"log_odds": log_odds, "contributions": contributions})
