"""The one path from a patient's inputs to a probability and its reasons."""

import math
import timeit
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from schemas.arrays import Floats
from schemas.errors import DamagedModelError
from schemas.records import RecordSchema
from schemas.replies import Assessment, Contribution
from scoring.graph import Graph
from scoring.shapley import ShapleyEstimator
from scoring.stored import StoredModel

ADDS_UP_WITHIN = 1e-4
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
        held = [profile.held_to or unbounded for profile in card.inputs.values()]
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

    def assess(self, inputs: Floats, *, explain: bool = True) -> list[Assessment]:
        """The scores as replies."""
        scores = self.score(inputs, explain=explain)
        definition = self.card.definition
        outcome, population = definition.outcome.label, definition.population.label
        threshold = self.card.threshold.value
        assessments: list[Assessment] = [
            {
                "outcome": outcome,
                "population": population,
                "probability": probability,
                "interval": [low, high],
                "threshold": threshold,
                "prediction": prediction,
                "imputed": [],
                "warnings": [],
            }
            for probability, prediction, low, high in zip(
                *(column.tolist() for column in scores[:4]), strict=True
            )
        ]
        if scores.contributions is not None:
            listed = self._list_contributions(inputs, scores.contributions)
            for assessment, parts in zip(assessments, listed, strict=True):
                assessment["explanation"] = {"baseline": self.baseline, "contributions": parts}
        self._note_unusual_inputs(inputs, assessments)
        return assessments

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
            # Each unmeasured field takes its average effect, which is none.
            baseline = float(self.graph.log_odds(np.full_like(example, np.nan))[0])
        log_odds, parts = self._run(example, explain=True)
        if parts is None or not abs(baseline + parts.sum() - log_odds[0]) <= ADDS_UP_WITHIN:
            raise DamagedModelError("Its explanation does not add up: restore or retrain.")
        return baseline

    def _list_contributions(self, inputs: Floats, parts: Floats) -> list[list[Contribution]]:
        by_field: list[list[Contribution]] = []
        for (name, field), values, sizes in zip(
            self._fields, inputs.T.tolist(), parts.T.tolist(), strict=True
        ):
            unit, value_of = field.unit, field.value_of
            by_field.append(
                [
                    {"feature": name, "value": value_of(x), "unit": unit, "contribution": size}
                    for x, size in zip(values, sizes, strict=True)
                ]
            )
        largest_first = (-np.abs(parts)).argsort(axis=1, kind="stable").tolist()
        return [[by_field[j][i] for j in order] for i, order in enumerate(largest_first)]

    def _note_unusual_inputs(self, inputs: Floats, assessments: list[Assessment]) -> None:
        held = np.minimum(np.maximum(inputs, self._lowest), self._highest)
        # NaN differs from itself, so this finds unmeasured values as well as held ones.
        rows, columns = (held != inputs).nonzero()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            name, field = self._fields[column]
            edge = float(held[row, column])
            if math.isnan(edge):
                assessments[row]["imputed"].append(name)
            else:
                assessments[row]["warnings"].append(
                    f"{name} is beyond the training range and was held to {field.quantity(edge)}."
                )
