"""The three filters together."""

import numpy as np
from scipy.stats import rankdata

from pipelines.selectors.base import RankingSelector, Sample
from pipelines.selectors.chi2 import ChiSquared
from pipelines.selectors.f_test import FTest
from pipelines.selectors.mutual_information import MutualInformation
from schemas.arrays import Floats


class CombinedRank(RankingSelector):
    """The mean of each field's ranks by chi-squared, mutual information and F."""

    def _score_fields(self, sample: Sample) -> Floats:
        filters = ChiSquared(), MutualInformation(), FTest()
        scores = [each._score_fields(sample) for each in filters]
        return np.asarray(rankdata(scores, axis=1).mean(axis=0))
