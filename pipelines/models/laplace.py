"""Bayesian logistic regression by Laplace's approximation, with priors learned from the data."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning

from schemas.arrays import Floats, Ints

# The families of coefficients. Those of a family share a learned factor on their variance.
FIXED, LINES, CURVES = range(3)
# How many coefficients' worth of evidence each family's first guess counts for.
CONFIDENCE = np.array([1e12, 8.0, 2.0])
# The covariance takes each family's variance to be this many times what was learned. The learned
# one is uncertain itself, and too small for a field that is stronger or more bent than most.
CAUTION = np.array([1.0, 2.0, 1.5])
INTERCEPT_SPREAD = 10.0
MAX_STEPS = 50
# Of the change in any coefficient, in its own standard errors.
SETTLED = 0.05
MOST_HALVINGS = 30
# Rows of one patient that inflate the variance by less than this are taken as independent.
LEAST_DESIGN_EFFECT = 1.05


class Prior(NamedTuple):
    """A normal prior for each coefficient."""

    mean: Floats
    # A first guess, which stands for a `FIXED` coefficient.
    spread: Floats
    family: Ints

    @classmethod
    def alike(cls, size: int, mean: float, spread: float, family: int = FIXED) -> Self:
        return cls(np.full(size, mean), np.full(size, spread), np.full(size, family))

    @classmethod
    def with_intercept(cls, y: Ints, weight: Floats, *parts: Self) -> Self:
        """A vague prior for the intercept, around the outcome's rate, followed by `parts`."""
        rate = np.average(y, weights=weight).clip(1e-6, 1 - 1e-6)
        return cls.joined(cls.alike(1, logit(rate), INTERCEPT_SPREAD), *parts)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Posterior(NamedTuple):
    """The most probable coefficients, and their covariance, which is `root @ root.T`."""

    mode: Floats
    root: Floats


def fit_posterior(
    design: Floats, y: Ints, weight: Floats, groups: Ints, prior: Prior, rising: Floats
) -> Posterior:
    """As `fit_independent`, where rows of one group count for less as far as they are alike."""
    posterior = fit_independent(design, y, weight, prior, rising)
    inflation = design_effect(design @ posterior.mode, y, weight, groups)
    if inflation > 1:
        return fit_independent(design, y, weight / inflation, prior, rising)
    return posterior


def ridge_root(
    columns: Floats, log_odds: Floats, y: Ints, weight: Floats, groups: Ints, penalty: float
) -> Floats:
    """The root of the covariance of a fitted ridge logistic model's slopes, a row for each."""
    risk = expit(log_odds)
    curvature = weight * risk * (1 - risk) / design_effect(log_odds, y, weight, groups)
    # Centring takes the free intercept out.
    scaled = (columns - curvature @ columns / curvature.sum()) * np.sqrt(curvature)[:, None]
    return _covariance_root(scaled.T @ scaled, np.full(columns.shape[1], penalty))


def design_effect(log_odds: Floats, y: Ints, weight: Floats, groups: Ints) -> float:
    """How many times the variance grows because one patient's rows are alike."""
    if groups.max() + 1 == len(y):
        return 1.0
    residuals = weight * (y - expit(log_odds))
    inflation = float(np.sum(np.bincount(groups, residuals) ** 2) / (residuals @ residuals))
    return inflation if inflation > LEAST_DESIGN_EFFECT else 1.0


def fit_independent(
    design: Floats, y: Ints, weight: Floats, prior: Prior, rising: Floats | None = None
) -> Posterior:
    """Newton's method, with MacKay's update of each family's variance inside every step.

    The mode keeps every entry of `rising @ mode` at zero or above. The covariance ignores that.
    """
    mode, n_families = np.where(prior.family == FIXED, prior.mean, 0.0), len(CONFIDENCE)
    log_odds, factors = design @ mode, np.ones(n_families)
    misfit = _misfit(log_odds, y, weight)
    for _ in range(MAX_STEPS):
        risk = expit(log_odds)
        scaled = design * np.sqrt(weight * risk * (1 - risk))[:, None]
        information, score = scaled.T @ scaled, (weight * (y - risk)) @ design
        for _ in range(2 if prior.family.any() else 1):
            precision = 1 / (prior.spread**2 * factors[prior.family])
            root = _covariance_root(information, precision)
            free = mode + root @ ((score - precision * (mode - prior.mean)) @ root)
            variances = np.vecdot(root, root)
            determined = np.bincount(prior.family, 1 - precision * variances, n_families)
            sizes = np.bincount(prior.family, ((free - prior.mean) / prior.spread) ** 2, n_families)
            factors = (sizes + CONFIDENCE) / (determined + CONFIDENCE)
        change = (free if rising is None else _nearest_allowed(free, root, rising)) - mode
        if np.all(change**2 < SETTLED**2 * variances):
            mode = mode + change
            break
        # A few patients with extreme values can make a whole step overshoot.
        loss, shift = misfit + precision @ (mode - prior.mean) ** 2 / 2, design @ change
        for length in 0.5 ** np.arange(MOST_HALVINGS):
            misfit = _misfit(log_odds + length * shift, y, weight)
            if misfit + precision @ (mode + length * change - prior.mean) ** 2 / 2 <= loss:
                break
        mode, log_odds = mode + length * change, log_odds + length * shift
    else:
        warnings.warn("The logistic fit did not settle.", ConvergenceWarning, stacklevel=2)
    return Posterior(mode, _covariance_root(information, precision / CAUTION[prior.family]))


def _misfit(log_odds: Floats, y: Ints, weight: Floats) -> float:
    """The negative log likelihood."""
    return float(weight @ (np.log1p(np.exp(-np.abs(log_odds))) + log_odds * ((log_odds > 0) - y)))


def _covariance_root(information: Floats, precision: Floats) -> Floats:
    return np.asarray(lapack.dtrtri(np.linalg.cholesky(information + np.diag(precision)).T)[0])


def _nearest_allowed(free: Floats, root: Floats, rising: Floats) -> Floats:
    """The most probable point that meets the constraints, found through the dual problem."""
    if not (rising @ free < 0).any():
        return free
    pushes = rising @ root
    pushes /= np.maximum(np.linalg.norm(pushes, axis=1, keepdims=True), 1e-12)
    strengths = nnls(pushes.T, -lapack.dtrtrs(root, free)[0], maxiter=100 * len(rising))[0]
    return np.asarray(free + root @ (strengths @ pushes))
