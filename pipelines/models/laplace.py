"""Bayesian logistic regression by Laplace's approximation, with priors learned from the data."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import nnls
from scipy.special import expit

from schemas.arrays import Floats, Ints

# The families of coefficients. Those of a family share a learned factor on their variance.
FIXED, LINES, CURVES = range(3)
# How many coefficients' worth of evidence each family's first guess counts for.
CONFIDENCE = np.array([1e12, 8.0, 2.0])
# The covariance takes each family's variance to be this many times what was learned. The learned
# one is uncertain itself, and too small for a field that is stronger or more bent than most.
CAUTION = np.array([1.0, 2.0, 3.0])
MAX_STEPS = 50
# Of the change in any coefficient, in its own standard errors.
SETTLED = 0.05
# Log-odds that one step may add for a typical patient. Newton's method can overshoot from afar.
LONGEST_STEP = 2.0
# Rows of one patient that inflate the variance by less than this are not worth a second fit.
LEAST_DESIGN_EFFECT = 1.05


class Prior(NamedTuple):
    """A normal prior for each coefficient."""

    mean: Floats
    # A first guess, which stands for a `FIXED` coefficient.
    spread: Floats
    family: Ints


class Posterior(NamedTuple):
    """The most probable coefficients, and their covariance, which is `root @ root.T`."""

    mode: Floats
    root: Floats


def fit_posterior(
    design: Floats, y: Ints, weight: Floats, groups: Ints, prior: Prior, rising: Floats
) -> Posterior:
    """The posterior whose mode keeps every entry of `rising @ mode` at zero or above.

    The first column of `design` is the intercept's. The covariance takes no comfort from `rising`.
    """
    start = np.where(prior.family == FIXED, prior.mean, 0.0)
    posterior = _newton(design, y, weight, prior, rising, start)
    if groups.max() + 1 < len(y):
        residuals = weight * (y - expit(design @ posterior.mode))
        design_effect = np.sum(np.bincount(groups, residuals) ** 2) / (residuals @ residuals)
        if design_effect > LEAST_DESIGN_EFFECT:
            return _newton(design, y, weight / design_effect, prior, rising, posterior.mode)
    return posterior


def _newton(
    design: Floats, y: Ints, weight: Floats, prior: Prior, rising: Floats, mode: Floats
) -> Posterior:
    """Newton's method, with MacKay's update of each family's variance inside every step."""
    log_odds, factors, n_families = design @ mode, np.ones(len(CONFIDENCE)), len(CONFIDENCE)
    for _ in range(MAX_STEPS):
        risk = expit(log_odds)
        scaled = design * np.sqrt(weight * risk * (1 - risk))[:, None]
        information, score = scaled.T @ scaled, (weight * (y - risk)) @ design
        for _ in range(2):
            precision = 1 / (prior.spread**2 * factors[prior.family])
            root = _covariance_root(information, precision)
            free = mode + root @ ((score - precision * (mode - prior.mean)) @ root)
            variances = np.vecdot(root, root)
            determined = np.bincount(prior.family, 1 - precision * variances, n_families)
            sizes = np.bincount(prior.family, ((free - prior.mean) / prior.spread) ** 2, n_families)
            factors = (sizes + CONFIDENCE) / (determined + CONFIDENCE)
        change = _nearest_allowed(free, root, rising) - mode
        shift = design @ change
        length = LONGEST_STEP / max(np.sqrt(shift @ shift / len(y)), LONGEST_STEP)
        mode, log_odds = mode + length * change, log_odds + length * shift
        if np.all(change**2 < SETTLED**2 * variances):
            break
    return Posterior(mode, _covariance_root(information, precision / CAUTION[prior.family]))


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
