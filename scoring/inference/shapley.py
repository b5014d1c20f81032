"""Shapley values of any model's log-odds, against a few weighted reference rows.

A walk starts at a reference row and takes the patient's values one field at a time. Its steps add
up to the whole difference, so any weighted mean of walks does too, and a field that the model
ignores gets exactly 0. A round walks from each reference row to the patient, then gives the fields
back in the same order, which is exact for interactions of two fields. Rounds go on until they
agree, so a smooth model is explained quickly and a rough one still accurately.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import comb

from schemas.arrays import Floats, Ints, Mask

# The standard errors between rounds, as a share of the summed sizes of a patient's contributions.
# Paired rounds err in opposite ways, so the true error is about half of this.
TARGET_SPREAD = 0.094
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
        self._turns = _turns(rounds, n_rows, n_fields)
        self._patients_at_once = max(1, CELLS_AT_ONCE // (one_round * n_fields))

    def contributions(self, inputs: Floats) -> Floats:
        """One value for each patient and field. A row adds up to its log-odds less `baseline`."""
        parts = np.empty(inputs.shape)
        for first in range(0, len(inputs), self._patients_at_once):
            some = slice(first, first + self._patients_at_once)
            parts[some] = self._explain(inputs[some])
        return parts

    def _explain(self, patients: Floats) -> Floats:
        ends, unsettled = self._log_odds(patients), np.arange(len(patients))
        total, squares = np.zeros((2, len(patients), *self._rows.shape))
        estimates = np.empty(patients.shape)
        for done, turns in enumerate(self._turns, start=1):
            steps = self._walk(patients[unsettled], ends[unsettled], turns) * self._shares[:, None]
            total, squares = total + steps, squares + steps**2
            estimates[unsettled] = estimate = total.sum(axis=1) / done
            if done > 1:
                variance = np.abs(squares - total**2 / done).sum(axis=1) / (done - 1) / done
                goes_on = np.sqrt(variance).sum(1) > TARGET_SPREAD * np.abs(estimate).sum(1)
                unsettled, total, squares = unsettled[goes_on], total[goes_on], squares[goes_on]
                if not len(unsettled):
                    break
        if self._subsets is not None:
            for place in unsettled:
                estimates[place] = self._enumerate(patients[place], *self._subsets)
        return estimates

    def _walk(self, patients: Floats, ends: Floats, turns: Ints) -> Floats:
        """Each field's mean step there and back, by patient and reference row."""
        n_rows, n_fields = turns.shape
        each_row = np.arange(n_rows)[:, None]
        # A field that a reference row shares with the patient is no move, and costs nothing.
        is_move = (patients[:, None] != self._rows)[:, each_row, np.tile(turns.argsort(), 2)]
        moves = is_move.cumsum(axis=2)
        halfway = moves[..., [n_fields - 1]]
        # The log-odds after each number of moves. Those of the two ends are known.
        is_patient = np.arange(2 * n_fields + 1) == halfway
        reached = np.where(is_patient, ends[:, None, None], self._starts[:, None])
        inner = np.nonzero(is_move & (moves != halfway) & (moves != 2 * halfway))
        # Neighbours on a walk take nearly the same way through a tree, which the processor learns.
        span = max(1, CELLS_AT_ONCE // n_fields)
        for first in range(0, len(inner[0]), span):
            patient, row, step = (index[first : first + span] for index in inner)
            since = step[:, None] - turns.take(row, axis=0)
            is_taken = (since >= 0) & (since < n_fields)
            mixed = np.where(is_taken, patients.take(patient, axis=0), self._rows.take(row, axis=0))
            reached[patient, row, moves[patient, row, step]] = self._log_odds(mixed)
        steps = np.diff(np.take_along_axis(reached, moves, axis=2), prepend=reached[..., :1])
        return np.asarray((steps[:, each_row, turns] - steps[:, each_row, turns + n_fields]) / 2)

    def _enumerate(self, patient: Floats, taken: Mask, weights: Floats) -> Floats:
        mixed = np.where(taken[:, None], patient, self._rows).reshape(-1, len(patient))
        worth = self._log_odds(mixed).reshape(len(taken), -1) @ self._shares
        without = np.arange(len(taken))[:, None] & ~(1 << np.arange(len(patient)))
        return np.asarray(weights @ (worth[:, None] - worth[without]))


def _turns(rounds: int, n_rows: int, n_fields: int) -> Ints:
    """The step at which each field is taken, by round and reference row.

    A round gives the middle one of three fields none of their interaction. So every second round
    starts halfway through the order before it, which gives most triples another middle.
    """
    # The legacy generator's stream is frozen, so explanations survive an upgrade of NumPy.
    turns = np.random.RandomState(0).random_sample((rounds, n_rows, n_fields)).argsort()
    turns[1::2] = (turns[:-1:2] + n_fields // 2) % n_fields
    return turns


def _subsets(n_fields: int) -> tuple[Mask, Floats]:
    """Every subset of the fields, in binary order, and Shapley's weight for its last arrival."""
    taken = (np.arange(2**n_fields)[:, None] >> np.arange(n_fields) & 1).astype(np.bool_)
    return taken, 1 / (n_fields * comb(n_fields - 1, np.maximum(taken.sum(axis=1) - 1, 0)))
