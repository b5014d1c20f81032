"""Write ONNX operators as one would write NumPy calls."""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from pipelines.columns import PROBABILITY_FLOOR, bounded_log_odds
from schemas.errors import UserError

# Fixed, so that a newer onnx package does not write what a deployed runtime cannot read.
IR_VERSION = 10
OPSETS = {"": 21, "ai.onnx.ml": 5}

DOUBLE = TensorProto.DOUBLE
# A graph's optional second input, true unless given. The runtime works out every node, whichever
# outputs are fetched, so costly contributions need a switch.
EXPLAIN = "explain"


def nodes_of(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    """Every node, including those of branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for inner in (attribute.g, *attribute.graphs):
                yield from nodes_of(inner)


class GraphWriter:
    """A tensor is known by its name. Any other argument becomes a constant of its NumPy type."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._numbers = numbers or count()
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._opsets: dict[str, int] = {}

    def include(self, model: onnx.ModelProto, *inputs: str) -> dict[str, str]:
        """Adds a finished graph that reads the tensors `inputs`, and returns its named outputs."""
        prefix = f"{self._new_name()}/"
        part, switch = onnx.compose.add_prefix_graph(model.graph, prefix), prefix + EXPLAIN
        links = {taken.name: given for taken, given in zip(part.input, inputs, strict=False)}
        if any(taken.name == switch for taken in part.input[len(inputs) :]):
            links[switch] = self._switch()
        self._nodes += [helper.make_node("Identity", [b], [a]) for a, b in links.items()]
        self._nodes += part.node
        self._constants += [each for each in part.initializer if each.name not in links]
        self._adopt_opsets(model)
        return {each.name.removeprefix(prefix): self("Identity", each.name) for each in part.output}

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Adds a node, and returns the name of its first output."""
        names = [self._new_name() for _ in range(outputs)]
        self._nodes.append(
            helper.make_node(operator, list(map(self._tensor, inputs)), names, **attributes)
        )
        return names[0]

    def bounded(self, log_odds: str) -> str:
        return self("Clip", log_odds, *bounded_log_odds(np.array([0.0, 1.0])))

    def bounded_log_odds(self, probability: str, floor: float = PROBABILITY_FLOOR) -> str:
        held = self("Clip", probability, floor, 1 - floor)
        return self("Log", self("Div", held, self("Sub", 1.0, held)))

    def filled(self, values: str, fills: Any) -> str:
        return self("Where", self("IsNaN", values), fills, values)

    def looked_up(self, positions: str, table: NDArray[Any]) -> str:
        """The entry of `table` at each position, and its last entry where there is none."""
        places = self("Cast", self.filled(positions, len(table) - 1.0), to=TensorProto.INT64)
        return self("Gather", table, places)

    def for_each_row(self, rows: str, write: Callable[["GraphWriter", str], str]) -> str:
        """A loop that gives one number a row, for work too large to do for all rows at once."""
        body, row = GraphWriter(self._numbers), self._new_name()
        result = write(body, row)
        loop = body._proto({row: None}, {result: None})
        return self("Scan", rows, body=loop, num_scan_inputs=1)

    def if_explaining(self, write: Callable[["GraphWriter"], str]) -> str:
        """The contributions that `write` gives, or an empty table when none are asked for."""
        asked, unasked = GraphWriter(self._numbers), GraphWriter(self._numbers)
        parts, nothing = write(asked), unasked("Slice", "inputs", [0], [0], [0])
        explained, plain = asked._proto({}, {parts: None}), unasked._proto({}, {nothing: None})
        return self("If", self._switch(), then_branch=explained, else_branch=plain)

    def serialise(
        self, n_fields: int, outputs: Mapping[str, str], *, by_field: bool = False
    ) -> bytes:
        """`outputs` maps each public name to the tensor that it is.

        The input has a row for each patient, or for each field if it is `by_field`.
        """
        self._rename({tensor: name for name, tensor in outputs.items()})
        table = ["patients", n_fields]
        shapes = {name: table if name == "contributions" else table[:1] for name in outputs}
        model = helper.make_model(
            self._proto({"inputs": table[::-1] if by_field else table}, shapes),
            producer_name="corisk",
            ir_version=IR_VERSION,
            opset_imports=[
                helper.make_opsetid(*opset) for opset in (OPSETS | self._opsets).items()
            ],
        )
        if self._has_switch:
            model.graph.input.append(helper.make_tensor_value_info(EXPLAIN, TensorProto.BOOL, []))
        return bytes(model.SerializeToString(deterministic=True))

    def _adopt_opsets(self, model: onnx.ModelProto) -> None:
        used = {node.domain for node in nodes_of(model.graph)}
        for domain, version in ((opset.domain, opset.version) for opset in model.opset_import):
            if not domain:
                self._opsets[""] = max(version, (OPSETS | self._opsets)[""])
            elif domain in used and self._opsets.setdefault(domain, version) != version:
                # No version of that domain has both its old tree operators and its new one.
                raise UserError("This imported model cannot be extended with trees: use additive.")

    @property
    def _has_switch(self) -> bool:
        return any(constant.name == EXPLAIN for constant in self._constants)

    def _switch(self) -> str:
        if not self._has_switch:
            self._constants.append(numpy_helper.from_array(np.asarray(True), EXPLAIN))
        return EXPLAIN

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
