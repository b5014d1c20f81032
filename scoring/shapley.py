"""Shapley values of any model's log-odds, against a few weighted reference rows.

A walk starts at a reference row and takes the patient's values one field at a time. Its steps add
up to the whole difference, so any weighted mean of walks does too. Walks come in pairs, an order
and its reverse, which together are exact for interactions of two fields. Each reference row gets
its own orders, so what error remains averages out over the rows.
"""

import math
from collections.abc import Callable
from itertools import permutations

import numpy as np

from schemas.arrays import Floats, Ints

EVALUATIONS = 600  # for each patient, unless one pair of walks a reference row needs more
CELLS_AT_ONCE = 200_000


class ShapleyEstimator:
    """The walks are fixed when it is built, so a patient always gets the same explanation.

    >>> product = ShapleyEstimator(lambda x: x[:, 0] * x[:, 1], np.ones((1, 2)), np.ones(1))
    >>> product.baseline, product.contributions(np.array([[3.0, 5.0]]))
    (1.0, array([[6., 8.]]))
    """

    def __init__(self, log_odds: Callable[[Floats], Floats], rows: Floats, weights: Floats) -> None:
        self._log_odds = log_odds
        shares = weights / weights.sum()
        self._starts = log_odds(rows)
        self.baseline = float(shares @ self._starts)

        n_rows, n_fields = rows.shape
        origins, turns = _walks(shares, n_fields)
        self._weights = (shares / np.bincount(origins))[origins, None]
        # taken[walk, step, field] says whether the patient's value has replaced the reference's.
        taken = turns[:, None, :] < np.arange(1, n_fields + 1)[:, None]
        taken = taken.reshape(-1, n_fields)
        # Walks that cross share an evaluation, and all end on the patient, whatever their origin.
        sources = np.where(taken.all(axis=1), 0, np.repeat(origins, n_fields))
        keys = np.column_stack([sources, np.packbits(taken, axis=1)])
        _, distinct, stops = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self._taken, self._rest = taken[distinct], rows[sources[distinct]]
        # Positions in a list of the reference rows' log-odds followed by the evaluations'.
        paths = np.column_stack([origins, n_rows + stops.reshape(-1, n_fields)])
        self._before = np.take_along_axis(paths, turns, axis=1)
        self._after = np.take_along_axis(paths, turns + 1, axis=1)

    def contributions(self, inputs: Floats) -> Floats:
        """One value for each patient and field. A row adds up to its log-odds less `baseline`."""
        result = np.empty(inputs.shape)
        patients = max(1, CELLS_AT_ONCE // self._taken.size)
        for first in range(0, len(inputs), patients):
            values = self._evaluate(inputs[first : first + patients])
            steps = values.take(self._after, axis=1) - values.take(self._before, axis=1)
            result[first : first + patients] = np.sum(steps * self._weights, axis=1)
        return result

    def _evaluate(self, patients: Floats) -> Floats:
        count, n_fields = patients.shape
        values = [np.broadcast_to(self._starts, (count, len(self._starts)))]
        span = max(1, CELLS_AT_ONCE // n_fields)
        for first in range(0, len(self._taken), span):
            part = slice(first, first + span)
            mixed = np.where(self._taken[part], patients[:, None, :], self._rest[part])
            values.append(self._log_odds(mixed.reshape(-1, n_fields)).reshape(count, -1))
        return np.concatenate(values, axis=1)


def _walks(shares: Floats, n_fields: int) -> tuple[Ints, Ints]:
    """Each walk's reference row, and the turn at which it takes each field."""
    if len(shares) * 2**n_fields <= EVALUATIONS and n_fields <= 6:  # every order, so exact
        origins = np.repeat(np.arange(len(shares)), math.factorial(n_fields))
        return origins, np.tile(list(permutations(range(n_fields))), (len(shares), 1))
    pairs = np.maximum(1, np.round(shares * EVALUATIONS / (2 * n_fields))).astype(np.intp)
    origins = np.repeat(np.arange(len(shares)), pairs)
    # The legacy generator's stream is frozen, so explanations survive an upgrade of NumPy.
    turns = np.random.RandomState(0).random_sample((len(origins), n_fields)).argsort(axis=1)
    return np.tile(origins, 2), np.vstack([turns, n_fields - 1 - turns])
