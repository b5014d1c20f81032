"""Puts stored records through a version again, and compares two versions on them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from schemas.arrays import Floats, Ints, Mask
from schemas.errors import RefusedError
from schemas.evidence import COMMONEST_REASONS, SMALLEST_CELL
from scoring.inference.scorer import Scorer
from scoring.statistics.metrics import has_enough_of_each, performance_of, resample_metrics
from service.monitoring.result import HeadToHead, Replay


@dataclass
class Answers:
    """One version's view of some records. A record that it refuses has a NaN probability."""

    inputs: Floats
    probability: Floats
    predicted: Mask
    reasons: Counter[str]

    @property
    def accepted(self) -> Mask:
        return ~np.isnan(self.probability)


def answer(scorers: Sequence[Scorer], records: Iterable[object], count: int) -> list[Answers]:
    """Records are read once and not kept."""
    answers = [
        Answers(
            np.empty((count, len(scorer.features))),
            np.zeros(count),
            np.zeros(count, bool),
            Counter(),
        )
        for scorer in scorers
    ]
    for row, record in enumerate(records):
        for scorer, own in zip(scorers, answers, strict=True):
            try:
                own.inputs[row] = scorer.schema.check(record).inputs
            except RefusedError as error:
                own.probability[row] = np.nan
                own.reasons.update(map(str, error.problems))
    for scorer, own in zip(scorers, answers, strict=True):
        if (rows := own.accepted).any():
            scores = scorer.score(own.inputs[rows], explain=False)
            own.probability[rows], own.predicted[rows] = scores.probability, scores.prediction
    return answers


def compare_answers(
    version: int, champion: Answers, challenger: Answers, outcomes: HeadToHead | None
) -> Replay:
    both = champion.accepted & challenger.accepted
    shown = both.sum() >= SMALLEST_CELL
    changed = champion.predicted != challenger.predicted
    return Replay(
        version=version,
        patients=len(both),
        refused=(~challenger.accepted).sum(),
        reasons=dict(challenger.reasons.most_common(COMMONEST_REASONS)),
        champion_mean_risk=champion.probability[both].mean() if shown else None,
        challenger_mean_risk=challenger.probability[both].mean() if shown else None,
        changed_decisions=changed[both].mean() if shown else None,
        outcomes=outcomes,
    )


def compare_outcomes(y: Ints, champion: Answers, challenger: Answers) -> HeadToHead | None:
    both = champion.accepted & challenger.accepted
    y = y[both]
    if not has_enough_of_each(y):
        return None
    old, new = (
        resample_metrics(y, own.probability[both], own.predicted[both], np.arange(len(y)), seed=0)
        for own in (champion, challenger)
    )
    return HeadToHead(
        champion=performance_of(y, champion.probability[both], old),
        challenger=performance_of(y, challenger.probability[both], new),
        differences={name: new[name].minus(old[name]).estimate() for name in old if name in new},
    )
