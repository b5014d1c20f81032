"""The default model: a ridge logistic model averaged, in log-odds, with boosted one-split trees.

Both are sums of one term for each field, so their mean is too, and a field's term, centred
on the training patients, is exactly its Shapley value.
"""

from typing import NamedTuple, Self

import lightgbm
import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from pipelines.columns import Constraints, Levels, Matrix, design_matrix, levels_of
from pipelines.models.base import QUIET_LIGHTGBM, LogOddsClassifier
from pipelines.preparation.base import measured
from pipelines.preparation.binning import round_edges
from schemas.arrays import Floats, Ints

RIDGE_SHARE = 2 / 3
# With smaller leaves, a few patients at the end of a range reverse a field's effect there.
LEAF_SHARE = 0.03
# How far the mean risk may move when one field is unmeasured for everyone.
MOST_SHIFT = 0.015


class Effect(NamedTuple):
    """One field's term: a staircase plus a line, and `unmeasured` where there is no value."""

    edges: Floats
    steps: Floats
    slope: float
    centre: float
    unmeasured: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        term = self.steps[np.searchsorted(self.edges, values)] + self.slope * (values - self.centre)
        return np.where(np.isnan(values), self.unmeasured, term)


class AdditiveClassifier(LogOddsClassifier):
    def __init__(
        self,
        levels: Levels = None,
        C: float = 0.1,
        n_estimators: int = 150,
        learning_rate: float = 0.1,
        random_state: int = 0,
        constraints: Constraints | None = None,
    ) -> None:
        self.constraints = constraints
        self.levels = levels
        self.C = C
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: Matrix, y: Ints, sample_weight: Floats | None = None) -> Self:
        values, levels = np.asarray(X, dtype=np.float64), levels_of(X, self.levels)
        design, owners = design_matrix(values, levels)
        # Standardised, a rare category would be shrunk the least. Each indicator spans 2 instead.
        is_indicator = levels[owners] > 0
        design[:, is_indicator] *= 2 / np.maximum(np.ptp(design[:, is_indicator], axis=0), 1e-9)
        ridge = LogisticRegression(C=self.C, solver="newton-cholesky").fit(design, y, sample_weight)
        lines = design * ridge.coef_[0]

        edges = [
            np.arange(count - 1) + 0.5 if count else round_edges(column)
            for column, count in zip(values.T, levels, strict=True)
        ]
        # Trees see a number's rank among round edges, so no split is a patient's own value.
        for field in np.flatnonzero(levels == 0):
            column = values[:, field]
            filled = np.nan_to_num(column, nan=measured(column).mean())
            design[:, owners == field] = np.searchsorted(edges[field], filled)[:, None]
        offset, stairs = self._boost(design, y, sample_weight)

        self.intercept_ = float(RIDGE_SHARE * ridge.intercept_[0] + (1 - RIDGE_SHARE) * offset)
        self.effects_ = [
            _effect(
                values[:, field],
                edges[field],
                lines[:, owners == field].sum(axis=1) * RIDGE_SHARE,
                stairs[:, owners == field].sum(axis=1) * (1 - RIDGE_SHARE),
            )
            for field in range(len(levels))
        ]
        terms = self.contributions(values)
        total = self.intercept_ + terms.sum(axis=1)
        self.effects_ = [
            effect._replace(unmeasured=_average_effect(total - term, expit(total).mean()))
            for effect, term in zip(self.effects_, terms.T, strict=True)
        ]
        return self

    def _boost(self, ranks: Floats, y: Ints, weight: Floats | None) -> tuple[float, Floats]:
        """The trees' mean log-odds, and each column's term for each row."""
        settings = {
            **QUIET_LIGHTGBM,
            "objective": "binary",
            "num_leaves": 2,
            "min_data_in_leaf": int(np.clip(LEAF_SHARE * len(y), 10, 500)),
            "feature_pre_filter": False,
            "learning_rate": self.learning_rate,
            "seed": self.random_state,
        }
        booster = lightgbm.train(
            settings, lightgbm.Dataset(ranks, y, weight=weight), self.n_estimators
        )
        # A term depends on its own column alone, so each distinct value is asked about once.
        distinct = [np.unique(column, return_inverse=True) for column in ranks.T]
        depth = max(len(values) for values, _ in distinct)
        probe = np.column_stack([np.resize(values, depth) for values, _ in distinct])
        terms = np.asarray(booster.predict(probe, pred_contrib=True, num_threads=1))
        stairs = np.column_stack([terms[rows, k] for k, (_, rows) in enumerate(distinct)])
        return float(terms[0, -1] + stairs.sum(axis=1).mean()), stairs

    def contributions(self, X: Matrix) -> Floats:
        columns = np.asarray(X, dtype=np.float64).T
        return np.column_stack([f(x) for f, x in zip(self.effects_, columns, strict=True)])

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.intercept_ + self.contributions(X).sum(axis=1))


def _effect(column: Floats, edges: Floats, line: Floats, stairs: Floats) -> Effect:
    """The term that gives `line + stairs` for each training patient, centred on those measured."""
    known = ~np.isnan(column)
    if not known.any():
        return Effect(edges, np.zeros(len(edges) + 1), 0.0, 0.0)
    centre = float(column[known].mean())
    distance = column[known] - centre
    spread = float(distance @ distance)
    slope = float(line[known] @ distance) / spread if spread else 0.0
    # A category's line is not straight; what the slope leaves over goes into the steps.
    rest = (line + stairs)[known] - slope * distance
    bins = np.searchsorted(edges, column[known])
    counts = np.bincount(bins, minlength=len(edges) + 1)
    steps = np.bincount(bins, rest - rest.mean(), len(counts)) / np.maximum(counts, 1)
    # A category that no training patient had takes the average effect.
    unseen = np.flatnonzero(counts == 0)
    steps[unseen] = -slope * (unseen - centre)
    return Effect(edges, steps, slope, centre)


def _average_effect(without: Floats, mean_risk: float) -> float:
    """Zero, the mean term, for all but a dominant field.

    The mean of log-odds is not the log-odds of the mean, so leaving a strong field at zero would
    push everyone toward the commoner outcome. It takes the least term that prevents this.
    """
    shift = expit(without).mean() - mean_risk
    if abs(shift) <= MOST_SHIFT:
        return 0.0
    aim = mean_risk + np.copysign(MOST_SHIFT, shift)
    return float(brentq(lambda term: expit(without + term).mean() - aim, -50, 50))
