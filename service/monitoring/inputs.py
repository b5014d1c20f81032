"""Each input among live patients, beside the training patients."""

import numpy as np

from schemas.arrays import Floats
from schemas.card import Card
from scoring.statistics.drift import Shift, measure_shift
from service.monitoring.result import InputDrift, Verdict

FEWEST_VALUES = 20
# The customary bands of the population stability index.
MOVED, DRIFTED = 0.1, 0.25
# The chance that a steady population has any input called moved or drifted.
FALSE_ALARMS = 0.05


def measure_inputs(card: Card, inputs: Floats) -> tuple[InputDrift, ...]:
    if not len(inputs):
        return ()
    drifts = []
    for (name, profile), values in zip(card.inputs.items(), inputs.T, strict=True):
        unmeasured = np.isnan(values)
        is_enough = (~unmeasured).sum() >= FEWEST_VALUES
        shift = measure_shift(profile, card.training.rows, values) if is_enough else None
        low, high = profile.clip_range or (-np.inf, np.inf)
        drifts.append(
            InputDrift(
                name=name,
                label=card.definition.fields[name].label,
                index=shift.psi if shift else None,
                verdict=_verdict(shift, len(card.inputs)),
                imputed=unmeasured.mean(),
                imputed_in_training=profile.missing_share,
                beyond_range=((values < low) | (values > high)).mean(),
            )
        )
    return tuple(drifts)


def _verdict(shift: Shift | None, n_inputs: int) -> Verdict:
    """Few patients give a large index by chance, and many make a trifle significant."""
    if shift is None:
        return "too few"
    if shift.psi < MOVED or shift.p_value > FALSE_ALARMS / n_inputs:
        return "steady"
    return "moved" if shift.psi < DRIFTED else "drifted"
