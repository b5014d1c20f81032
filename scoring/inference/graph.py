"""Runs a stored ONNX graph."""

import onnxruntime

from schemas.arrays import Floats
from schemas.errors import DamagedModelError

onnxruntime.disable_telemetry_events()


class Graph:
    """Maps encoded inputs to calibrated log-odds. Safe to call from several threads."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Callers bring their own parallelism, and idle pool threads would spin.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise DamagedModelError("Its graph does not load: restore or retrain.") from error
        self.is_additive = "contributions" in {out.name for out in self._session.get_outputs()}

    def log_odds(self, inputs: Floats) -> Floats:
        log_odds: Floats = self._session.run(["log_odds"], {"inputs": inputs})[0]
        return log_odds

    def log_odds_and_contributions(self, inputs: Floats) -> tuple[Floats, Floats]:
        """For additive graphs only."""
        log_odds, parts = self._session.run(["log_odds", "contributions"], {"inputs": inputs})
        return log_odds, parts
