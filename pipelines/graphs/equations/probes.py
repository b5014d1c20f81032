"""Made-up patients on whom a graph is tried before it is registered."""

from collections.abc import Sequence

import numpy as np

from schemas.arrays import Floats
from schemas.definition import Definition
from scoring.inference.graph import Graph

PATIENTS = 2_000
# Where a number that has no stated range is tried.
UNSTATED_SPAN = (1.0, 100.0)


def usual_span(definition: Definition, name: str) -> tuple[float, float]:
    """The lowest and highest value at which a number is tried."""
    is_stated = definition.fields[name].range or name in definition.population.ranges
    return definition.bounds(name) if is_stated else UNSTATED_SPAN


def made_up_patients(definition: Definition, names: Sequence[str]) -> Floats:
    """Rows of these fields, spread over all that a record may give, with many at the very ends."""
    # The legacy generator's stream is frozen, so a check's verdict survives an upgrade of NumPy.
    draws = np.random.RandomState(0).random_sample((len(names), PATIENTS))
    columns = {}
    for name, draw in zip(names, draws, strict=True):
        field = definition.fields[name]
        if field.labels:
            columns[name] = np.floor(draw * len(field.labels))
            continue
        low, high = usual_span(definition, name)
        values = low + (high - low) * np.clip(1.2 * draw - 0.1, 0, 1)
        columns[name] = values.round() if field.whole else values
    rows = np.column_stack(list(columns.values()))
    for lesser, greater in definition.at_most.items():
        if lesser in columns and greater in columns:
            rows = rows[rows[:, names.index(lesser)] <= rows[:, names.index(greater)]]
    return rows


def answers_without(runner: Graph, rows: Floats, column: int) -> bool:
    """Whether every row still gets a number when this input is not measured."""
    lacking = np.where(np.arange(rows.shape[1]) == column, np.nan, rows)
    return bool(np.isfinite(runner.log_odds(lacking)).all())
