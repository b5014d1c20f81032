"""The one path from a patient's inputs to a probability and its reasons."""

import math
import timeit
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from scipy.special import expit

from schemas.arrays import Floats
from schemas.errors import DamagedModelError
from schemas.records import RecordSchema
from schemas.replies import Contribution, Explanation, Prediction
from scoring.inference.graph import Graph
from scoring.inference.shapley import ShapleyEstimator
from scoring.storage.stored import StoredModel

ADDS_UP_WITHIN = 1e-4
# Of a contribution in a reply: a thousand of them still add up.
DECIMALS = 7
QUICK_SECONDS = 2e-4


class Scores(NamedTuple):
    """One entry or row for each patient. `contributions` has a column for each feature."""

    probability: Floats
    prediction: np.ndarray
    low: Floats
    high: Floats
    contributions: Floats | None


class Scorer:
    """A loaded version. Loading proves that it answers its own example and that the answer adds up.

    `inputs` are float64 rows of the card's features, as `schema` encodes them.
    """

    def __init__(self, stored: StoredModel) -> None:
        self.card = card = stored.card
        self.features = card.features
        self.schema = RecordSchema(card.definition, self.features)
        self.graph = Graph(stored.graph)
        self._fields = [(name, card.definition.fields[name]) for name in self.features]
        unbounded = (-math.inf, math.inf)
        held = [profile.clip_range or unbounded for profile in card.inputs.values()]
        self._lowest, self._highest = np.array(held).T
        stability = card.stability
        self._grid, self._below, self._above = map(
            np.array, (stability.log_odds, stability.below, stability.above)
        )
        self._shapley: ShapleyEstimator | None = None
        try:
            self.example = self.schema.check(card.example).inputs
            self.baseline = float(expit(self._prepare_explanations()))
        except DamagedModelError:
            raise
        except Exception as error:
            raise DamagedModelError("It fails on its own example: restore or retrain.") from error

    def is_quick(self, *, explain: bool) -> bool:
        """Whether a patient costs microseconds, where some models take milliseconds."""
        return self._shapley is None or (not explain and self._runs_quickly)

    @cached_property
    def _runs_quickly(self) -> bool:
        run = partial(self.graph.log_odds, np.array([self.example]))
        return min(timeit.repeat(run, number=1, repeat=5)) < QUICK_SECONDS

    def score(self, inputs: Floats, *, explain: bool = True) -> Scores:
        log_odds, contributions = self._run(inputs, explain=explain)
        probability = expit(log_odds)
        return Scores(
            probability,
            probability >= self.card.threshold.value,
            expit(log_odds - np.interp(log_odds, self._grid, self._below)),
            expit(log_odds + np.interp(log_odds, self._grid, self._above)),
            contributions,
        )

    def assess(self, inputs: Floats, *, explain: bool = True, version: int = 0) -> list[Prediction]:
        """The scores as replies, each still without its id."""
        probability, prediction, low, high, parts = self.score(inputs, explain=explain)
        definition = self.card.definition
        same = "", definition.name, version, definition.outcome.label, definition.population.label
        predictions = list(
            map(
                partial(Prediction, *same),
                probability.tolist(),
                np.array([low, high]).T.tolist(),
                repeat(self.card.threshold.value),
                prediction.tolist(),
                *np.empty((2, len(inputs), 0)).tolist(),  # empty lists, a new one for each
                repeat(UNSET) if parts is None else self._explanations(inputs, parts),
            )
        )
        self._note_unusual_inputs(inputs, predictions)
        return predictions

    def _run(self, inputs: Floats, *, explain: bool) -> tuple[Floats, Floats | None]:
        if not explain:
            return self.graph.log_odds(inputs), None
        if self._shapley is None:
            return self.graph.log_odds_and_contributions(inputs)
        return self.graph.log_odds(inputs), self._shapley.contributions(inputs)

    def _prepare_explanations(self) -> float:
        """Returns the baseline log-odds."""
        example = np.array([self.example])
        if reference := self.card.reference:
            rows, weights = np.array(reference.rows), np.array(reference.weights)
            self._shapley = ShapleyEstimator(self.graph.log_odds, rows, weights)
            baseline = float(self._shapley.baseline)
        else:
            total, terms = self.graph.log_odds_and_contributions(np.full_like(example, np.nan))
            baseline = float(total[0] - terms.sum())
        log_odds, parts = self._run(example, explain=True)
        if parts is None or not abs(baseline + parts.sum() - log_odds[0]) <= ADDS_UP_WITHIN:
            raise DamagedModelError("Its explanation does not add up: restore or retrain.")
        return baseline

    def _explanations(self, inputs: Floats, parts: Floats) -> Iterator[Explanation]:
        """Built a field at a time, so that no Python code runs for each patient."""
        listed: list[Contribution] = []
        for (name, field), column, sizes in zip(
            self._fields, inputs.T.tolist(), parts.round(DECIMALS).T.tolist(), strict=True
        ):
            values = field.values_of(column)
            listed += map(Contribution, repeat(name), values, repeat(field.unit), sizes)
        largest_first = (-np.abs(parts)).argsort(axis=1, kind="stable")
        places = largest_first * len(inputs) + np.arange(len(inputs))[:, None]
        ordered = np.fromiter(listed, object, len(listed))[places]
        return map(Explanation, repeat(self.baseline), ordered.tolist())

    def _note_unusual_inputs(self, inputs: Floats, predictions: list[Prediction]) -> None:
        held = np.minimum(np.maximum(inputs, self._lowest), self._highest)
        # NaN differs from itself, so this finds unmeasured values as well as held ones.
        rows, columns = (held != inputs).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            name, field = self._fields[column]
            edge = float(held[row, column])
            if math.isnan(edge):
                predictions[row].imputed.append(name)
            else:
                predictions[row].warnings.append(
                    f"{name} is beyond the training range and was held to {field.quantity(edge)}."
                )
