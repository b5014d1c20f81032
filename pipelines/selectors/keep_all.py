"""No selection."""

import numpy as np

from pipelines.selectors.base import FieldSelector, Sample
from schemas.arrays import Mask


class KeepAll(FieldSelector):
    """Keeps every usable field, whatever the limit and however seldom it is measured."""

    def _select(self, sample: Sample) -> Mask:
        return np.ones(len(sample.levels), dtype=np.bool_)
