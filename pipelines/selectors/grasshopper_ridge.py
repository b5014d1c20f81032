"""Two tiers: Grasshopper Optimisation, then pruning by ridge coefficients."""

import numpy as np
from sklearn.linear_model import Ridge

from pipelines.columns import design_matrix
from pipelines.selectors.base import field_sizes
from pipelines.selectors.grasshopper import GrasshopperSearch
from schemas.arrays import Floats, Ints, Mask

# Ridge gives no exact zeros, so a field goes when it falls below this share of the largest.
LEAST_SHARE = 0.2


class GrasshopperThenRidge(GrasshopperSearch):
    """Drops the fields of the swarm's subset that ridge regression hardly uses."""

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        kept = super()._choose(values, y, levels, groups)
        design, owners = design_matrix(values[:, kept], levels[kept])
        sizes = field_sizes(Ridge().fit(design, y).coef_, owners)
        kept[np.flatnonzero(kept)[sizes < LEAST_SHARE * sizes.max()]] = False
        return kept
