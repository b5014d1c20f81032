"""The default model: logistic regression with one smooth term for each field.

A number's term is a line plus curves that are shrunk toward that line. How far lines and curves
are shrunk is learned from the data, and the posterior gives each patient a standard error.
Where not being measured predicts the outcome, the field's term allows for that too.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pipelines.columns import Constraints, Levels, Matrix, levels_of, marked
from pipelines.models.base import LogOddsClassifier
from pipelines.models.effects import Additive, Effect, Uncertainty
from pipelines.models.gaps import GAP_SPREAD, telling_gaps
from pipelines.models.laplace import CURVES, LINES, Posterior, Prior, fit_posterior
from pipelines.models.splines import anchor_shape, category_shapes, number_shapes, with_gap_shape
from pipelines.preparation.base import values_of
from pipelines.preparation.weights import effective_weights, numbered_groups
from schemas.arrays import Floats, Ints

# First guesses at the spread of coefficients, in log-odds for each standard deviation of a field.
LINE_SPREAD = 0.25
CURVE_SPREAD = 0.1
# A line that is known to rise is shrunk toward this slope, and not toward 0.
LEAN = 0.15
# A model that is started from is taken to be nearly right, and to leave little for the others.
ANCHOR_SPREAD = 0.15
ANCHORED_LINE_SPREAD = 0.12
CURVES_A_NUMBER = 6
# Of all the fields together, since a fit's time grows with the square of the coefficients.
MOST_CURVES = 300
# How far the mean risk may move when a field whose gaps tell nothing is unmeasured for everyone.
MOST_SHIFT = 0.015


class _Term(NamedTuple):
    """One field's shapes, the prior of their coefficients, and its direction."""

    shapes: Effect
    prior: Prior
    sign: int
    # Whether the last shape is that of not being measured.
    gap_predicts: bool = False


@dataclass(eq=False, repr=False)
class AdditiveClassifier(LogOddsClassifier):
    """After `fit`, `additive_` holds the model. It obeys the directions in `constraints` exactly.

    `gap_predicts_` marks the fields that have a term for not being measured.
    `strength` and `flexibility` multiply the first guesses at the spread of lines and of curves.
    """

    levels: Levels = None
    constraints: Constraints | None = None
    strength: float = 1.0
    flexibility: float = 1.0

    def fit(
        self, X: Matrix, y: Ints, sample_weight: Floats | None = None, groups: Ints | None = None
    ) -> Self:
        """Rows of one group are one patient's, and count for less as far as they are alike."""
        values, y = values_of(X), np.asarray(y)
        weight, known = effective_weights(y, sample_weight), self.constraints or Constraints()
        terms = self._terms(X, weight, known)
        rows = y, weight, numbered_groups(groups, len(y))
        posterior, parts, design = _solve(terms, values, *rows)
        gaps = np.isnan(values) & ~marked(X, [known.anchor])
        if len(telling := np.flatnonzero(telling_gaps(gaps, design, posterior, *rows))):
            for field in telling:
                terms[field] = _with_gap(terms[field], np.average(gaps[:, field], weights=weight))
            posterior, parts, design = _solve(terms, values, *rows)
        self.gap_predicts_ = [term.gap_predicts for term in terms]
        self.additive_ = _fitted(posterior, terms, parts, design, values, weight / weight.sum())
        return self

    def decision_function(self, X: Matrix) -> Floats:
        terms = self.additive_.contributions(values_of(X))
        return np.asarray(self.additive_.intercept + terms.sum(axis=1))

    def _terms(self, X: Matrix, weight: Floats, known: Constraints) -> list[_Term]:
        levels, anchors = levels_of(X, self.levels), marked(X, [known.anchor])
        line_spread, lean = (ANCHORED_LINE_SPREAD, 0.0) if anchors.any() else (LINE_SPREAD, LEAN)
        n_curves = min(CURVES_A_NUMBER, MOST_CURVES // max(int(np.sum(levels == 0)), 1))
        fields = values_of(X).T, levels, known.signs(X), marked(X, known.zero_apart), anchors
        terms = []
        for column, count, sign, zero_apart, is_anchor in zip(*fields, strict=True):
            if is_anchor:
                prior = Prior.alike(1, 1.0, ANCHOR_SPREAD)
                terms.append(_Term(anchor_shape(column, weight), prior, sign))
                continue
            if count:
                shapes = category_shapes(column, weight, count)
            else:
                shapes = number_shapes(column, weight, n_curves, zero_apart=zero_apart)
            prior = Prior.alike(shapes.heights.shape[1], 0.0, self.strength * line_spread, LINES)
            if count <= 2:
                prior.mean[0] = sign * lean
                curves = slice(1, -1 if zero_apart else None)
                prior.spread[curves], prior.family[curves] = self.flexibility * CURVE_SPREAD, CURVES
            terms.append(_Term(shapes, prior, sign))
        return terms


def _with_gap(term: _Term, share: float) -> _Term:
    """The term with a coefficient for not being measured, as `share` of the patients were not."""
    prior = Prior.joined(term.prior, Prior.alike(1, 0.0, GAP_SPREAD))
    return _Term(with_gap_shape(term.shapes, share), prior, term.sign, gap_predicts=True)


def _solve(
    terms: list[_Term], values: Floats, y: Ints, weight: Floats, patients: Ints
) -> tuple[Posterior, list[slice], Floats]:
    """The posterior, each term's columns of the design, and the design."""
    ends = np.cumsum([1, *(len(term.prior.mean) for term in terms)])
    parts = list(map(slice, ends, ends[1:]))
    design, rising = np.ones((len(y), ends[-1])), [np.zeros((0, ends[-1]))]
    for term, part, column in zip(terms, parts, values.T, strict=True):
        design[:, part] = term.shapes(column)
        if term.sign:
            rising.append(np.zeros((len(term.shapes.knots) - 1, ends[-1])))
            rising[-1][:, part] = term.sign * np.diff(term.shapes.heights, axis=0)
    prior = Prior.with_intercept(y, weight, *(term.prior for term in terms))
    return fit_posterior(design, y, weight, patients, prior, np.vstack(rising)), parts, design


def _fitted(
    posterior: Posterior,
    terms: list[_Term],
    parts: list[slice],
    design: Floats,
    values: Floats,
    shares: Floats,
) -> Additive:
    """The posterior as effects and their errors. `parts` gives each term's columns of `design`."""
    mode, root = posterior
    log_odds = design @ mode
    mean_risk = float(shares @ expit(log_odds))
    effects, errors, hidden = [], [], []
    for term, part, column in zip(terms, parts, values.T, strict=True):
        effect = _monotone(term.shapes.times(mode[part]), term.sign)
        errors.append(term.shapes.times(root[part]))
        if term.gap_predicts:
            # These patients are unlike the measured, whose spread says nothing about them.
            effects.append(effect)
            hidden.append(0.0)
            continue
        own = design[:, part]
        unmeasured = _average_effect(log_odds - own @ mode[part], shares, mean_risk)
        effects.append(effect._replace(unmeasured=np.asarray(unmeasured)))
        # A missing value hides the effect's mean square, over the patients and the posterior.
        products = (own.T * shares) @ own / (shares @ ~np.isnan(column) or 1)
        moments = np.outer(mode[part], mode[part]) + root[part] @ root[part].T
        hidden.append(np.sqrt(np.sum(products * moments)))
    return Additive(float(mode[0]), effects, Uncertainty(root[0], errors, np.array(hidden)))


def _monotone(effect: Effect, sign: int) -> Effect:
    """Removes what rounding error has left of a move against the direction."""
    heights = sign * np.maximum.accumulate(sign * effect.heights) if sign else effect.heights
    return effect._replace(heights=heights)


def _average_effect(without: Floats, shares: Floats, mean_risk: float) -> float:
    """Zero, the mean term, for all but a dominant field.

    The mean of log-odds is not the log-odds of the mean, so leaving a strong field at zero would
    push everyone toward the commoner outcome. It takes the least term that prevents this.
    """
    shift = shares @ expit(without) - mean_risk
    if abs(shift) <= MOST_SHIFT:
        return 0.0
    aim = mean_risk + np.copysign(MOST_SHIFT, shift)
    return float(brentq(lambda term: shares @ expit(without + term) - aim, -50, 50, xtol=1e-6))
