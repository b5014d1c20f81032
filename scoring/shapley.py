"""Shapley values of any model's log-odds, against a few weighted reference rows.

A walk starts at a reference row and takes the patient's values one field at a time. Its steps add
up to the whole difference, so any weighted mean of walks does too, and a field that the model
ignores gets exactly 0. A round is one order of the fields and its reverse for each reference row,
which is exact for interactions of two fields. Rounds go on until they agree, so a smooth model is
explained quickly and a rough one still accurately.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import comb

from schemas.arrays import Floats, Ints, Mask

TARGET_ERROR = 0.06  # expected, as a share of the summed sizes of a patient's contributions
MAX_EVALUATIONS = 2**14  # for each way of explaining one patient, but never less than a round
CELLS_AT_ONCE = 200_000


class ShapleyEstimator:
    """The orders are fixed when it is built, so a patient always gets the same explanation.

    >>> product = ShapleyEstimator(lambda x: x[:, 0] * x[:, 1], np.ones((1, 2)), np.ones(1))
    >>> product.baseline, product.contributions(np.array([[3.0, 5.0]]))
    (1.0, array([[6., 8.]]))
    """

    def __init__(self, log_odds: Callable[[Floats], Floats], rows: Floats, weights: Floats) -> None:
        self._log_odds, self._rows, self._shares = log_odds, rows, weights / weights.sum()
        self._starts = log_odds(rows)
        self.baseline = float(self._shares @ self._starts)

        n_rows, n_fields = rows.shape
        enumeration, one_round = n_rows << n_fields, 2 * n_rows * n_fields
        self._subsets = _subsets(n_fields) if enumeration <= MAX_EVALUATIONS else None
        if self._subsets is None:
            rounds = max(1, MAX_EVALUATIONS // one_round)
        else:  # walking is worth a try only while it is much the cheaper way
            rounds = enumeration // 2 // one_round if n_fields > 5 else 0
        # The legacy generator's stream is frozen, so explanations survive an upgrade of NumPy.
        turns = np.random.RandomState(0).random_sample((rounds, n_rows, n_fields)).argsort()
        # The step at which each field is taken, by round, direction, reference row and field.
        self._turns = np.stack([turns, n_fields - 1 - turns], axis=1)

    def contributions(self, inputs: Floats) -> Floats:
        """One value for each patient and field. A row adds up to its log-odds less `baseline`."""
        return np.reshape([self._explain(patient) for patient in inputs], inputs.shape)

    def _explain(self, patient: Floats) -> Floats:
        end = self._log_odds(patient[None])[0]
        total, squares = np.zeros((2, *self._rows.shape))
        estimate = np.zeros(len(patient))
        for done, turns in enumerate(self._turns, start=1):
            steps = self._walk(patient, end, turns)
            total, squares = total + steps, squares + steps**2
            estimate[:] = self._shares @ total / done
            if done > 1:
                variance = self._shares**2 @ np.abs(squares - total**2 / done) / (done - 1) / done
                if np.sqrt(2 / np.pi * variance).sum() <= TARGET_ERROR * np.abs(estimate).sum():
                    return estimate
        if self._subsets is None:
            return estimate
        return self._enumerate(patient, *self._subsets)

    def _walk(self, patient: Floats, end: float, turns: Ints) -> Floats:
        """Each field's mean step, for each reference row."""
        n_fields = len(patient)
        differs = patient != self._rows
        # A field that a reference row shares with the patient is no step, so it comes last.
        turns = np.where(differs, turns, turns + n_fields).argsort().argsort()
        stops = np.arange(n_fields + 1)
        is_inner = (stops > 0) & (stops < differs.sum(axis=1, keepdims=True))
        path = np.full((2, *is_inner.shape), end)
        path[..., 0] = self._starts
        # Neighbours on a walk take nearly the same way through a tree, which the processor learns.
        directions, rows, stops = np.nonzero([is_inner, is_inner])
        span = max(1, CELLS_AT_ONCE // n_fields)
        for first in range(0, len(rows), span):
            at = directions[first : first + span], rows[first : first + span]
            stop = stops[first : first + span]
            mixed = np.where(turns[at] < stop[:, None], patient, self._rows[at[1]])
            path[*at, stop] = self._log_odds(mixed)
        steps = np.take_along_axis(np.diff(path), turns, axis=2)
        return np.asarray((steps[0] + steps[1]) / 2 * differs)

    def _enumerate(self, patient: Floats, taken: Mask, weights: Floats) -> Floats:
        worth = self._evaluate(taken[:, None], patient) @ self._shares
        without = np.arange(len(taken))[:, None] & ~(1 << np.arange(len(patient)))
        return np.asarray(weights @ (worth[:, None] - worth[without]))

    def _evaluate(self, taken: Mask, patient: Floats) -> Floats:
        """The log-odds of the reference rows with the `taken` fields set to the patient's."""
        mixed = np.where(taken, patient, self._rows)
        return self._log_odds(mixed.reshape(-1, len(patient))).reshape(mixed.shape[:-1])


def _subsets(n_fields: int) -> tuple[Mask, Floats]:
    """Every subset of the fields, in binary order, and Shapley's weight for its last arrival."""
    taken = (np.arange(2**n_fields)[:, None] >> np.arange(n_fields) & 1).astype(np.bool_)
    return taken, 1 / (n_fields * comb(n_fields - 1, np.maximum(taken.sum(axis=1) - 1, 0)))
