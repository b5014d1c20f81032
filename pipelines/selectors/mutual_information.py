"""The mutual information filter."""

import numpy as np
from scipy.special import rel_entr

from pipelines.selectors.filter import FilterSelector, count_table
from schemas.arrays import Floats, Ints


class MutualInformation(FilterSelector):
    """Information about the outcome, in nats, less what a field's bins would show by chance.

    Numbers are cut at quantiles. Unlike a nearest-neighbour estimate, this needs no random jitter
    to break ties, and clinical measurements are full of ties.
    """

    def _score_weighted(self, values: Floats, y: Ints, weight: Floats, nominal: bool) -> float:
        n_bins = max(2, round(len(y) ** (1 / 3)))
        if nominal or len(np.unique(values)) <= n_bins:
            table = count_table(values, y, weight)
        else:
            edges = np.quantile(values, np.arange(1, n_bins) / n_bins)
            # A value on an edge gets its own bin, so a mostly constant field keeps its exceptions.
            bins = np.searchsorted(edges, values) + np.searchsorted(edges, values, side="right")
            table = count_table(bins, y, weight)
        joint = table / weight.sum()
        information = rel_entr(joint, np.outer(joint.sum(axis=1), joint.sum(axis=0))).sum()
        return float(information - (len(table) - 1) / (2 * weight.sum()))
