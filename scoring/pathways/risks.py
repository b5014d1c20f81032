"""An equation's risks for a pathway's patients. It never imputes: what it lacks, it names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from schemas.arrays import Floats, Ints
from schemas.counterparts import counterparts
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import Value
from scoring.inference.scorer import Scorer


class InService(NamedTuple):
    """A version that a pathway calls. A built-in equation that is not registered is version 0."""

    version: int
    scorer: Scorer


class BoundEquation:
    """Raises `UserError` if the pathway's `features` cannot give all that the equation needs."""

    def __init__(self, called: InService, pathway: Definition, features: Sequence[str]) -> None:
        self.version, self.scorer = called
        self._schema, self._own = called.scorer.schema, called.scorer.card.definition
        found = counterparts(self._own, pathway)
        self._sources = {
            name: (features.index(each.name), each)
            for name, each in found.items()
            if each.name in features and each.convert(np.zeros(1)) is not None
        }
        self._required = [name for name in self._schema.needed if name not in self._own.optional]
        if absent := [name for name in self._required if name not in self._sources]:
            raise UserError(
                f"{self._own.name} needs {', '.join(absent)}, which the pathway {pathway.name} "
                "does not take as a standard field among its `inputs`."
            )
        self._judged = [name for name in self._sources if name not in self._schema.spare]
        # Most fields have the same unit or labels on both sides, and need no converting.
        self._unlike = [(n, found[n]) for n in self._judged if not found[n].changes_nothing]
        self._bits = np.array([1 << self._sources[name][0] for name in self._required])

    def risks(self, values: Floats) -> tuple[Floats, Ints]:
        """Each risk or NaN, and as bits the features lacking for a patient who is not refused.

        `values` has a row for each of the pathway's features, and a column for each patient.
        """
        given, own = self._given(values), self._own
        checked = self._schema.relate_columns(given, values.shape[1])
        refused = [own.is_outside(name, given[name]) for name in self._judged]
        refused += [who for each, who in checked.problems.items() if each.rule != "not_null"]
        is_taken = ~np.any(refused, axis=0)
        lacking = self._bits @ np.isnan([checked.columns[name] for name in self._required])
        probability, scored = np.full(len(is_taken), np.nan), is_taken & (lacking == 0)
        if scored.any():
            inputs = np.array([checked.columns[name] for name in self._schema.features]).T[scored]
            probability[scored] = expit(self.scorer.graph.log_odds(inputs))
        return probability, lacking * is_taken

    def records(self, values: Floats) -> list[dict[str, Value]]:
        """Each patient's record, as the equation's own route would take it."""
        given, fields = self._given(values), self._own.accepted
        columns = [fields[name].values_of(given[name].tolist()) for name in self._judged]
        return [
            {name: x for name, x in zip(self._judged, row, strict=True) if x is not None}
            for row in zip(*columns, strict=True)
        ]

    def _given(self, values: Floats) -> Mapping[str, Floats]:
        given = {name: values[self._sources[name][0]] for name in self._judged}
        return given | {name: np.asarray(each.convert(given[name])) for name, each in self._unlike}
