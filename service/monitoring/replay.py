"""Puts stored records through a version again, and compares two versions on them."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from schemas.arrays import Floats, Mask
from schemas.errors import RefusedError
from schemas.figures import COMMONEST_REASONS, SMALLEST_CELL
from scoring.statistics.counts import has_enough_of_each
from scoring.statistics.metrics import performance_of, resample_metrics
from scoring.statistics.outcome import Outcome
from service.models import LoadedModel
from service.monitoring.queries import read_records
from service.monitoring.result import HeadToHead, Replay
from service.monitoring.spool import Rows


class Replayed(NamedTuple):
    """One version's view of some records. A record that it refuses has a NaN probability."""

    inputs: Floats
    probability: Floats
    predicted: Mask
    reasons: Counter[str]

    @property
    def accepted(self) -> Mask:
        return ~np.isnan(self.probability)

    @property
    def accepted_inputs(self) -> Floats:
        return self.inputs[self.accepted]


class Replayer(NamedTuple):
    """One version, and the audit log from which records are read and not kept."""

    connection: Connection
    model: LoadedModel

    def answers(self, rows: Rows) -> Replayed:
        scorer, count = self.model.scorer, len(rows)
        inputs = np.empty((count, len(scorer.features)))
        answers = Replayed(inputs, np.zeros(count), np.zeros(count, bool), Counter())
        for row, record in enumerate(read_records(self.connection, rows)):
            try:
                inputs[row] = scorer.schema.check(record).inputs
            except RefusedError as error:
                answers.probability[row] = np.nan
                answers.reasons.update(map(str, error.problems))
        if (accepted := answers.accepted).any():
            scores = scorer.score(inputs[accepted], explain=False)
            answers.probability[accepted] = scores.probability
            answers.predicted[accepted] = scores.prediction
        return answers

    def first_accepted(self, candidates: Rows, most: int) -> tuple[Rows, Floats]:
        """The first so many rows whose records the version accepts, and their inputs."""
        rows, inputs = candidates[:0], np.empty((0, len(self.model.scorer.features)))
        while len(candidates) and len(rows) < most:
            part, candidates = candidates[:most], candidates[most:]
            answers = self.answers(part)
            rows = np.concatenate([rows, part[answers.accepted]])
            inputs = np.concatenate([inputs, answers.accepted_inputs])
        return rows[:most], inputs[:most]

    def risks(self, rows: Rows) -> Floats:
        """The version's own answer where it gave one, and else its replay: NaN if it refuses."""
        risks, others = rows["risk"].copy(), rows["version"] != self.model.version
        risks[others] = self.answers(rows[others]).probability
        return np.asarray(risks)


def shown_mean(values: Floats | Mask) -> float | None:
    """The mean, unless it would describe a few individuals."""
    return float(values.mean()) if len(values) >= SMALLEST_CELL else None


def compare_answers(
    version: int, champion: Replayed, challenger: Replayed, outcomes: HeadToHead | None
) -> Replay:
    """How the challenger, which is `version`, would answer the same records."""
    both = champion.accepted & challenger.accepted
    return Replay(
        version=version,
        patients=len(both),
        refused=(~challenger.accepted).sum(),
        reasons=dict(challenger.reasons.most_common(COMMONEST_REASONS)),
        champion_mean_risk=shown_mean(champion.probability[both]),
        challenger_mean_risk=shown_mean(challenger.probability[both]),
        changed_decisions=shown_mean((champion.predicted != challenger.predicted)[both]),
        outcomes=outcomes,
    )


def compare_outcomes(
    outcome: Outcome, champion: Replayed, challenger: Replayed
) -> HeadToHead | None:
    """Paired figures on the patients whom both answer, or None if they are too few."""
    both = champion.accepted & challenger.accepted
    y, weight = outcome.take(both).labels()
    if not has_enough_of_each(y, weight):
        return None
    each = np.arange(len(y))
    old, new = (
        resample_metrics(y, own.probability[both], own.predicted[both], each, 0, weight)
        for own in (champion, challenger)
    )
    return HeadToHead(
        champion=performance_of(y, champion.probability[both], old, weight),
        challenger=performance_of(y, challenger.probability[both], new, weight),
        differences={name: new[name].minus(old[name]).estimate() for name in old if name in new},
    )
