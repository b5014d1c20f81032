"""What each input does to the log-odds, read from the stored graph."""

from typing import NamedTuple

import numpy as np

from schemas.arrays import Floats
from schemas.card import InputProfile
from schemas.fields import ClinicalField
from scoring.inference.scorer import Scorer

POINTS = 61


class Effect(NamedTuple):
    name: str
    field: ClinicalField
    profile: InputProfile
    values: Floats
    log_odds: Floats

    @property
    def spread(self) -> float:
        """The mean size of the effect among the training patients, roughly."""
        shares = np.array(self.profile.shares)
        if not self.field.labels:
            edges = np.array([self.values[0], *self.profile.edges, self.values[-1]])
            middles = (edges[:-1] + edges[1:]) / 2
            return float(shares @ np.abs(np.interp(middles, self.values, self.log_odds)))
        return float(shares @ np.abs(self.log_odds))


def read_effects(scorer: Scorer) -> list[Effect]:
    """Each input's partial dependence, strongest first.

    An additive model's other inputs are left unmeasured, which gives exactly its contributions.
    Another model is averaged over its reference patients.
    """
    card = scorer.card
    if card.reference:
        others, weights = np.array(card.reference.rows), np.array(card.reference.weights)
    else:
        others, weights = np.full((1, len(card.inputs)), np.nan), np.ones(1)
    baseline = np.average(scorer.graph.log_odds(others), weights=weights)
    effects = []
    for column, (name, profile) in enumerate(card.inputs.items()):
        field = card.definition.fields[name]
        values = _values_to_try(field, profile)
        rows = np.tile(others, (len(values), 1))
        rows[:, column] = np.repeat(values, len(others))
        log_odds = scorer.graph.log_odds(rows).reshape(len(values), -1)
        change = np.average(log_odds, axis=1, weights=weights) - baseline
        effects.append(Effect(name, field, profile, values, change))
    return sorted(effects, key=lambda effect: -effect.spread)


def _values_to_try(field: ClinicalField, profile: InputProfile) -> Floats:
    if field.labels:
        return np.arange(len(field.labels), dtype=np.float64)
    known = profile.clip_range or profile.edges or field.range or (0.0,)
    values = np.linspace(min(known), max(known), POINTS)
    return np.unique(values.round() if field.whole else values)
