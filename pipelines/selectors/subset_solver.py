"""Cross-validated ridge logistic regression for many subsets of fields at once.

A search scores hundreds of small, similar problems, and scikit-learn spends most of each fit on
overhead. Here every fold of every subset in a batch is solved together. Newton steps on all rows
give the folds a warm start and a Hessian to share; each fold then runs conjugate gradients with
that Hessian as preconditioner, so that a step costs two thin matrix products.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipelines.columns import design_matrix
from schemas.arrays import Floats, Ints, Mask

# Single precision halves the time, and its error is far below the solver's tolerance.
Singles: TypeAlias = NDArray[np.float32]

BATCH_CELLS = 200_000  # Bounds memory, and keeps a batch in the processor's cache.
TOLERANCE = 7e-6  # Of the Newton decrement for each row, which the loss's error follows.
SMALLEST_DECREMENT = 1e-3  # Single precision can go little further.
INTERCEPT_PENALTY = 1e-4  # Only so that a fold with one outcome has a solution.
WARM_UP_STEPS = 3
STEPS_PER_HESSIAN = 10
MAX_HESSIANS = 20
TINY = 1e-20


class SubsetSolver:
    """Mean held-out log loss of `LogisticRegression(C=1)` on the columns of `design_matrix`."""

    def __init__(self, values: Floats, y: Ints, levels: Ints, folds: Ints, weight: Floats) -> None:
        design, self._owners = design_matrix(values, levels)
        n_rows, n_columns = design.shape
        # One row for each column, then the intercept, then zeros that pad narrow subsets. Each is
        # multiplied by the outcome's sign, so a positive margin is a correct answer.
        self._columns = np.zeros((n_columns + 2, n_rows), dtype=np.float32)
        self._columns[:-2], self._columns[-2] = design.T, 1
        self._columns *= (2 * y - 1).astype(np.float32)
        self._penalties = np.ones(n_columns + 2, dtype=np.float32)
        self._penalties[-2] = INTERCEPT_PENALTY
        self._weight = weight.astype(np.float32)
        self._gram = (self._columns * self._weight) @ self._columns.T
        self._sums = (self._columns * self._weight).sum(axis=1)

        self._folds = np.unique(folds, return_inverse=True)[1]
        sizes = np.bincount(self._folds, weight)
        # Each row's weight in each fold's fit.
        self._training = (self._folds != np.arange(len(sizes))[:, None]) * self._weight
        self._held_out = self._folds * n_rows + np.arange(n_rows)
        self._row_weights = (weight / (len(sizes) * sizes[self._folds])).astype(np.float32)

    def __call__(self, subsets: Mask) -> Floats:
        """The loss of each row of `subsets`, which has one column for each field."""
        chosen = np.ones((len(subsets), len(self._owners) + 1), dtype=np.bool_)
        chosen[:, :-1] = subsets[:, self._owners]
        widths = chosen.sum(axis=1)
        index = np.sort(np.where(chosen, np.arange(chosen.shape[1]), chosen.shape[1]), axis=1)
        cells = len(self._folds) * (widths.max() + len(self._training))
        n_batches = min(len(subsets), -(-len(subsets) * cells // BATCH_CELLS))
        losses = np.empty(len(subsets))
        with np.errstate(over="ignore"):  # A huge margin's residual rightly becomes 0.
            for batch in np.array_split(np.argsort(widths, kind="stable"), n_batches):
                losses[batch] = self._solve(index[batch, : widths[batch].max()])
        return losses

    def _solve(self, index: Ints) -> Floats:
        """Arrays run over subsets, then folds or columns, then columns or rows."""
        columns, penalties = self._columns[index], self._penalties[index][:, None]
        ridge = penalties * np.eye(index.shape[1], dtype=np.float32)

        # At zero every row has curvature 1/4, so the first step needs only the Gram matrix.
        hessian = self._gram[index[:, :, None], index[:, None]] / 4 + ridge
        slopes = np.linalg.solve(hessian, self._sums[index][..., None] / 2).mT
        for _ in range(WARM_UP_STEPS):
            residuals = 1 / (1 + np.exp(slopes @ columns))
            hessian = (columns * (self._weight * (residuals - residuals**2))) @ columns.mT + ridge
            gradient = (self._weight * residuals) @ columns.mT - penalties * slopes
            slopes = slopes + np.linalg.solve(hessian, gradient.mT).mT

        slopes = np.repeat(slopes, len(self._training), axis=1)
        margins = slopes @ columns
        for attempt in range(MAX_HESSIANS):
            inverse = np.linalg.inv(hessian)
            if self._descend(columns, penalties, inverse, slopes, margins, damped=attempt > 0):
                break
            residuals = 1 / (1 + np.exp(margins))
            curvature = np.mean(self._training * (residuals - residuals**2), axis=1, keepdims=True)
            hessian = (columns * curvature) @ columns.mT + ridge

        held_out = margins.reshape(len(index), -1).take(self._held_out, axis=1)
        losses = np.log1p(np.exp(-np.abs(held_out))) - np.minimum(held_out, 0)
        return np.asarray(np.vecdot(losses, self._row_weights), dtype=np.float64)

    def _descend(
        self,
        columns: Singles,
        penalties: Singles,
        inverse: Singles,
        slopes: Singles,
        margins: Singles,
        damped: bool,
    ) -> bool:
        """Improves `slopes` and `margins` in place, and says whether every fold has converged."""
        direction = last_scaled = np.zeros_like(slopes)
        last_decrement = np.ones_like(slopes[..., :1])
        for _ in range(STEPS_PER_HESSIAN):
            residuals = np.exp(margins)
            residuals += 1
            np.divide(self._training, residuals, out=residuals)
            gradient = residuals @ columns.mT - penalties * slopes
            scaled = gradient @ inverse
            decrement = _dot(gradient, scaled) + TINY
            momentum = (decrement - _dot(gradient, last_scaled)) / last_decrement  # Polak-Ribiere.
            direction = np.asarray(scaled + np.maximum(momentum, 0) * direction)
            last_scaled, last_decrement = scaled, decrement

            change = direction @ columns
            residuals *= 1 - residuals / self._weight
            residuals *= change
            curvature = _dot(residuals, change) + _dot(penalties * direction, direction)
            step = _dot(gradient, direction) / (curvature + TINY)
            if damped:
                # Curvature grows at most e-fold a unit of margin, so this cannot overshoot.
                reach = np.abs(step) * np.abs(change).max(axis=-1, keepdims=True) + TINY
                step *= np.log1p(reach) / reach
            slopes += step * direction
            change *= step
            margins += change
            if decrement.max() < max(TOLERANCE * margins.shape[-1], SMALLEST_DECREMENT) ** 2:
                return True
        return False


def _dot(left: Singles, right: Singles) -> Singles:
    return np.asarray(np.vecdot(left, right))[..., None]
