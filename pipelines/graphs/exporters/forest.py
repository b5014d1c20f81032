"""Any library's trees as one float64 `TreeEnsemble` node."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import numpy_helper

from pipelines.graphs.writer import GraphWriter


class Branch(NamedTuple):
    """A row goes to `low` when its value in `column` is at most `threshold`."""

    column: int
    threshold: float
    low: Any
    high: Any


# Reads one node, in whatever form its library keeps it, as a split or as a leaf's value.
NodeReader: TypeAlias = Callable[[Any], Branch | float]


class Forest:
    """Trees whose leaves are summed. `edge` translates a column's threshold on its way in."""

    def __init__(self, edge: Callable[[int, float], float]) -> None:
        self._edge = edge
        self._roots: list[int] = []
        self._splits: list[float] = []
        self._leaves: list[float] = []
        self._links: dict[str, Any] = defaultdict(list)

    def add(self, root: Any, read: NodeReader, weight: float = 1.0) -> None:
        def grow(node: Branch | float) -> tuple[int, bool]:
            if not isinstance(node, Branch):
                self._leaves.append(weight * node)
                self._links["leaf_targetids"].append(0)
                return len(self._leaves) - 1, True
            branches = {"true": grow(read(node.low)), "false": grow(read(node.high))}
            for side, (position, is_leaf) in branches.items():
                self._links[f"nodes_{side}nodeids"].append(position)
                self._links[f"nodes_{side}leafs"].append(int(is_leaf))
            self._links["nodes_featureids"].append(node.column)
            self._splits.append(self._edge(node.column, node.threshold))
            return len(self._splits) - 1, False

        top = read(root)
        # The operator has no tree without a split, so a lone leaf gets one that changes nothing.
        self._roots.append(grow(top if isinstance(top, Branch) else Branch(0, 0.0, root, root))[0])

    def write(self, graph: GraphWriter, rows: str) -> str:
        """Each row's sum, of shape [rows, 1]."""
        return graph(
            "TreeEnsemble",
            rows,
            domain="ai.onnx.ml",
            n_targets=1,
            tree_roots=self._roots,
            nodes_modes=numpy_helper.from_array(np.zeros(len(self._splits), np.uint8)),  # all <=
            nodes_splits=numpy_helper.from_array(np.array(self._splits, np.float64)),
            leaf_weights=numpy_helper.from_array(np.array(self._leaves, np.float64)),
            **self._links,
        )
