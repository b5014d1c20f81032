"""Two tiers: Grasshopper Optimisation, then pruning by ridge coefficients."""

import numpy as np
from sklearn.linear_model import Ridge

from pipelines.columns import design_matrix
from pipelines.selectors.base import Sample, field_sizes
from pipelines.selectors.grasshopper import GrasshopperSearch
from schemas.arrays import Mask

# Ridge gives no exact zeros, so a field goes when it falls below this share of the largest.
LEAST_SHARE = 0.2


class GrasshopperThenRidge(GrasshopperSearch):
    """Drops the fields of the swarm's subset that ridge regression hardly uses."""

    def _choose(self, sample: Sample) -> Mask:
        kept = super()._choose(sample)
        design, owners = design_matrix(sample.values[:, kept], sample.levels[kept])
        sizes = field_sizes(Ridge().fit(design, sample.y, sample.weight).coef_, owners)
        kept[np.flatnonzero(kept)[sizes < LEAST_SHARE * sizes.max()]] = False
        return kept
