"""From the audit log to a `Monitoring` result."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np
from sqlalchemy import Connection, Engine

from schemas.arrays import Ints
from schemas.card import Card
from schemas.errors import UserError
from schemas.evidence import SMALLEST_CELL
from scoring.inference.scorer import Scorer
from scoring.statistics.curves import risk_groups
from scoring.statistics.metrics import has_enough_of_each, measure
from scoring.storage.changes import changes_of_meaning, has_same_outcome
from service.monitoring.findings import findings
from service.monitoring.history import (
    UNKNOWN,
    History,
    first_of_each_patient,
    read_history,
    read_records,
)
from service.monitoring.inputs import measure_inputs
from service.monitoring.replay import Answers, answer, compare_answers, compare_outcomes
from service.monitoring.result import Monitoring, Outcomes

# A share among this many patients is within half a point of the share among any more.
MOST_EXAMINED = 50_000
_YEAR = 365.25 * 24 * 3600


def monitor(
    database: Engine,
    card_of: Callable[[str, int], Card],
    champion: tuple[int, Scorer],
    challenger: tuple[int, Scorer] | None = None,
    since: datetime | None = None,
) -> Monitoring:
    """`champion` and `challenger` are versions with their scorers. It blocks while it reads.

    A patient's inputs are those of their latest prediction. Their outcome is set against their
    earliest prediction that has one and is older than the horizon: counting younger ones would
    count events, which are posted early, before the non-events, which cannot be.
    """
    version, scorer = champion
    card, horizon = scorer.card, scorer.card.definition.outcome.horizon_years
    changes = changes_of_meaning(card, challenger[1].card) if challenger else []
    challenger = None if changes else challenger
    scorers = [scorer, challenger[1]] if challenger else [scorer]
    with database.connect() as connection:
        history = read_history(connection, card.definition.name, since)
        others = np.setdiff1d(history["version"], version)
        other_meaning, other_outcome = _unlike(card, others, card_of)
        latest = first_of_each_patient(history[::-1])
        due = history[history["time"] <= time.time() - horizon * _YEAR] if horizon else history
        due = _without(due, other_outcome)
        judged = first_of_each_patient(due[due["outcome"] != UNKNOWN])

        readable = _without(latest, other_meaning)
        answers = _replay(connection, scorers, _sample(readable))
        replay = None
        if challenger:
            known = _sample(_without(judged, other_meaning))
            y = known["outcome"].astype(np.intp)
            head_to_head = compare_outcomes(y, *_replay(connection, scorers, known))
            replay = compare_answers(challenger[0], answers[0], answers[1], head_to_head)

    accepted = answers[0].accepted
    inputs = answers[0].inputs[accepted]
    shown = len(inputs) >= SMALLEST_CELL
    result = Monitoring(
        model=card.definition.name,
        version=version,
        since=since,
        predictions=len(history),
        patients=len(latest),
        examined=len(inputs),
        refused=(~accepted).sum(),
        unreadable=len(latest) - len(readable),
        mean_risk=answers[0].probability[accepted].mean() if shown else None,
        flagged=answers[0].predicted[accepted].mean() if shown else None,
        imputed=np.isnan(inputs).any(axis=1).mean() if len(inputs) else None,
        inputs=measure_inputs(card, inputs),
        outcomes=_judge(judged, len(first_of_each_patient(due)), horizon),
        challenger=replay,
        challenger_changes=changes,
    )
    return result.model_copy(update={"findings": tuple(findings(result, card))})


def _unlike(
    card: Card, versions: Ints, card_of: Callable[[str, int], Card]
) -> tuple[list[int], list[int]]:
    """The versions whose records the champion would misread, and those of another outcome."""
    cards = {}
    for version in versions.tolist():
        with suppress(UserError):  # a version that was deleted is taken to be alike
            cards[version] = card_of(card.definition.name, version)
    return (
        [version for version, other in cards.items() if changes_of_meaning(other, card)],
        [version for version, other in cards.items() if not has_same_outcome(other, card)],
    )


def _without(history: History, versions: list[int]) -> History:
    return history[~np.isin(history["version"], versions)] if versions else history


def _sample(history: History) -> History:
    if len(history) <= MOST_EXAMINED:
        return history
    chosen = np.random.default_rng(0).choice(len(history), MOST_EXAMINED, replace=False)
    return history[np.sort(chosen)]


def _replay(connection: Connection, scorers: list[Scorer], history: History) -> list[Answers]:
    return answer(scorers, read_records(connection, history), len(history))


def _judge(judged: History, due: int, horizon: float | None) -> Outcomes:
    y, p = judged["outcome"].astype(np.intp), judged["probability"].copy()
    is_enough = has_enough_of_each(y)
    return Outcomes(
        horizon_years=horizon,
        due=due,
        known=len(y),
        share_known=len(y) / due if due else None,
        versions=np.unique(judged["version"]).tolist(),
        # Versions differ in their thresholds, so only the probabilities are judged.
        performance=measure(y, p, None, np.arange(len(y)), seed=0) if is_enough else None,
        calibration=risk_groups(y, p) if is_enough else (),
    )
