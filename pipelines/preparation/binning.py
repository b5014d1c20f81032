"""The encoding for trees: each value's rank among edges that are round numbers.

A tree cares only for order, so ranks cost it nothing. Tree libraries round their inputs to float32
and some split at a patient's own value. Small whole numbers survive the first, and a split between
two ranks is stored as the edge between them, which is nobody's value.
"""

import numpy as np

from pipelines.columns import Indicators
from pipelines.preparation.base import measured
from schemas.arrays import Floats, Ints

MAX_BINS = 255


def round_edges(column: Floats) -> Floats:
    """Short decimals that lie strictly between neighbouring values, at most `MAX_BINS` - 1.

    >>> round_edges(np.array([120.0, 121.0, 163.27, np.nan]))
    array([120.5, 140. ])
    """
    values, counts = np.unique(measured(column), return_counts=True)
    # Imputed values can differ by rounding error alone, and no edge may come between those.
    gaps = np.flatnonzero(np.diff(values) > 1e-9 * np.abs(values).max())
    if len(gaps) >= MAX_BINS:
        quantile = np.cumsum(counts)[gaps] * (MAX_BINS - 1) // counts.sum()
        gaps = gaps[np.unique(quantile, return_index=True)[1]]
    half = (values[gaps + 1] - values[gaps]) / 2
    scale = 10.0 ** -np.floor(np.log10(half))
    return np.asarray(np.round((values[gaps] + half) * scale) / scale)


class Binner:
    """Learns each column's edges, and when called gives each value's rank among them."""

    def __init__(self, values: Floats, levels: Ints) -> None:
        self.columns_ = Indicators(levels)
        self.edges_ = [round_edges(column) for column in self.columns_(values).T]

    def __call__(self, values: Floats) -> Floats:
        ranks = list(map(np.searchsorted, self.edges_, self.columns_(values).T))
        return np.column_stack(ranks).astype(np.float64)

    def edge_above(self, column: int, rank: float) -> float:
        """The `edge` for which `value <= edge` says the same as `ranked value <= rank`."""
        edges = self.edges_[column]
        if rank < 0:
            return -np.inf
        return float(edges[int(rank)]) if rank < len(edges) else np.inf
