"""Write ONNX operators as one would write NumPy calls."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, Self

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pipelines.columns import PROBABILITY_FLOOR, bounded_log_odds

# Fixed, so that a newer onnx package does not write what a deployed runtime cannot read.
IR_VERSION = 10
OPSETS = {"": 21, "ai.onnx.ml": 5}

DOUBLE = TensorProto.DOUBLE


class GraphWriter:
    """A tensor is known by its name. Any other argument becomes a constant of its NumPy type."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._numbers = numbers or count()
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    @classmethod
    def continuing(cls, model: onnx.ModelProto) -> tuple[Self, dict[str, str], int]:
        """A writer that holds a finished graph, with that graph's outputs and its input width."""
        # A graph has more bytes than it has had names, so these numbers are all new.
        graph = cls(count(model.ByteSize()))
        outputs = {output.name: graph._new_name() for output in model.graph.output}
        graph._nodes, graph._constants = list(model.graph.node), list(model.graph.initializer)
        graph._rename(outputs)
        return graph, outputs, model.graph.input[0].type.tensor_type.shape.dim[1].dim_value

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Adds a node, and returns the name of its first output."""
        names = [self._new_name() for _ in range(outputs)]
        self._nodes.append(
            helper.make_node(operator, list(map(self._tensor, inputs)), names, **attributes)
        )
        return names[0]

    def bounded(self, log_odds: str) -> str:
        return self("Clip", log_odds, *bounded_log_odds(np.array([0.0, 1.0])))

    def bounded_log_odds(self, probability: str) -> str:
        held = self("Clip", probability, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
        return self("Log", self("Div", held, self("Sub", 1.0, held)))

    def filled(self, values: str, fills: Any) -> str:
        return self("Where", self("IsNaN", values), fills, values)

    def for_each_row(self, rows: str, write: Callable[["GraphWriter", str], str]) -> str:
        """A loop that gives one number a row, for work too large to do for all rows at once."""
        body, row = GraphWriter(self._numbers), self._new_name()
        result = write(body, row)
        loop = body._proto({row: None}, {result: None})
        return self("Scan", rows, body=loop, num_scan_inputs=1)

    def serialise(self, n_fields: int, outputs: Mapping[str, str]) -> bytes:
        """`outputs` maps each public name to the tensor that it is."""
        self._rename({tensor: name for name, tensor in outputs.items()})
        table = ["patients", n_fields]
        shapes = {name: table if name == "contributions" else table[:1] for name in outputs}
        model = helper.make_model(
            self._proto({"inputs": table}, shapes),
            producer_name="corisk",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        )
        return bytes(model.SerializeToString(deterministic=True))

    def _rename(self, names: Mapping[str, str]) -> None:
        for node in self._nodes:
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [names.get(name, name) for name in node.output]

    def _proto(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> onnx.GraphProto:
        ends = (
            [helper.make_tensor_value_info(name, DOUBLE, shape) for name, shape in end.items()]
            for end in (inputs, outputs)
        )
        return helper.make_graph(self._nodes, "corisk", next(ends), next(ends), self._constants)

    def _new_name(self) -> str:
        return f"t{next(self._numbers)}"

    def _tensor(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), self._new_name()))
        return str(self._constants[-1].name)
