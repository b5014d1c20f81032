"""No selection."""

import numpy as np

from pipelines.selectors.base import FieldSelector
from schemas.arrays import Floats, Ints, Mask


class KeepAll(FieldSelector):
    """Keeps every usable field, whatever the limit."""

    def _choose(self, values: Floats, y: Ints, levels: Ints, groups: Ints) -> Mask:
        return np.ones(len(levels), dtype=np.bool_)
