"""One term for each field: a table of steps and a straight line."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pipelines.export.forest import Forest, Split
from pipelines.export.writer import GraphWriter
from pipelines.models.additive import Effect
from pipelines.models.encoded import OnScaled


def linear_effects(model: OnScaled) -> tuple[list[Effect], float]:
    """A linear model's terms by field, centred on the training mean, and what is left over."""
    scaler, linear = model.scaler_, model.estimator_
    slopes = linear.coef_[0] / scaler.scales_
    effects = []
    for field, count in enumerate(model.levels_):
        own = scaler.columns_.owners == field
        if count > 2:
            steps = slopes[own] - slopes[own] @ scaler.means_[own]
            effects.append(Effect(np.arange(count - 1) + 0.5, steps, 0.0, 0.0))
        else:
            line = slopes[own].item(), scaler.means_[own].item()
            effects.append(Effect(np.empty(0), np.zeros(1), *line))
    return effects, float(np.sum(linear.intercept_) + slopes @ (scaler.means_ - scaler.offsets_))


def write_terms(
    graph: GraphWriter, effects: Sequence[Effect], values: str, scale: float = 1.0
) -> str:
    """Each field's term times `scale`."""
    forest = Forest()
    for field, effect in enumerate(effects):
        forest.add((0, len(effect.edges)), partial(_bisect, field, effect), scale, target=field)
    lines = graph("Mul", values, [scale * effect.slope for effect in effects])
    terms = graph("Add", forest.write(graph, values, len(effects)), lines)
    return graph.filled(terms, [scale * effect.unmeasured for effect in effects])


def write_total(graph: GraphWriter, terms: str, intercept: float) -> str:
    return graph("Add", graph("ReduceSum", terms, [1], keepdims=0), intercept)


def _bisect(field: int, effect: Effect, steps: tuple[int, int]) -> Split | float:
    """A binary search among the steps from one position to another, as a tree."""
    first, last = steps
    if np.ptp(effect.steps[first : last + 1]) < 1e-12:
        return float(effect.steps[first] - effect.slope * effect.centre)
    middle = (first + last) // 2
    return Split(field, effect.edges[middle], (first, middle), (middle + 1, last))
