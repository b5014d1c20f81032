"""Votes of any models."""

from typing import Self

import numpy as np
from scipy.special import expit
from sklearn.base import clone

from pipelines.columns import Estimator, Matrix, bounded_log_odds
from pipelines.models.base import LogOddsClassifier, bounded
from pipelines.preparation.weights import fit_weighted
from schemas.arrays import Floats, Ints

RULES = ("soft-vote", "hard-vote", "logit-mean")


class Vote(LogOddsClassifier):
    """The members' mean probability, share of "yes" answers, or mean log-odds, by `rule`.

    A tied hard vote predicts "no".
    """

    def __init__(self, members: list[Estimator], rule: str = "soft-vote") -> None:
        self.members = members
        self.rule = rule

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        self.members_ = [
            fit_weighted(clone(member), X, y, sample_weight, groups) for member in self.members
        ]
        return self

    def decision_function(self, X: Matrix) -> Floats:
        log_odds = np.array([bounded(member.decision_function(X)) for member in self.members_])
        if self.rule == "logit-mean":
            return np.asarray(log_odds.mean(axis=0))
        votes = log_odds > 0 if self.rule == "hard-vote" else expit(log_odds)
        return bounded_log_odds(votes.mean(axis=0))
