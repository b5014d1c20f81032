"""A fitted pipeline as data: an ONNX graph, proof that it matches, and rows to explain against."""

from pipelines.export.calibration import append_calibration
from pipelines.export.parity import check_parity
from pipelines.export.pipeline import export_graph
from pipelines.export.reference import reference_rows

__all__ = ["append_calibration", "check_parity", "export_graph", "reference_rows"]
