"""Judges a model before its horizon, from events and follow-up that were posted with dates."""

from dataclasses import replace

import numpy as np

from schemas.arrays import Floats
from schemas.card import Card
from scoring.statistics.curves import observed_share
from scoring.statistics.outcome import CENSORED, TimeToEventOutcome
from service.monitoring.history import History
from service.monitoring.outcomes import is_timed, performance, years_followed, years_until
from service.monitoring.replay import Replayer
from service.monitoring.result import EarlyCheck, EarlyPoint
from service.monitoring.spool import Rows

FEWEST_EVENT_FREE = 20
SHORTEST_YEARS = 1 / 12
MOST_PATIENTS = 50_000
# Enough to give the mean risk of all patients.
_RISKS_SAMPLED = 2_000
_POINTS = 5


def check_early(
    replay: Replayer, history: History, posted: History, now: float
) -> EarlyCheck | None:
    """None without dated outcomes, or once most patients' follow-up has reached the horizon.

    The followed patients would overstate the rate if events are posted more readily than their
    absence. So the rate is also given among all patients, as a lower bound that cannot.
    """
    card = replay.model.card
    horizon = card.definition.outcome.horizon_years
    dated = posted.where(is_timed)
    if not (horizon and len(dated)):
        return None
    followed = dated.first_of_each_patient().sample(MOST_PATIENTS)
    risks = replay.risks(followed)
    followed, risks = followed[~np.isnan(risks)], risks[~np.isnan(risks)]
    outcome = TimeToEventOutcome(
        years_followed(followed, followed), followed["status"].copy(), horizon
    )
    patients = history.first_of_each_patient()
    all_risks = replay.risks(patients.sample(_RISKS_SAMPLED))
    if np.isnan(all_risks).all():
        return None
    drawn, count = patients.sample(MOST_PATIENTS), len(patients)
    if np.isnan(all_risks).any():
        # Nothing is expected of those whom this version refuses, so their events must not count.
        accepted = ~np.isnan(replay.risks(drawn))
        drawn, count = drawn[accepted], round(count * accepted.mean())
    everyone = _free_unless_posted(drawn, dated, horizon, now)
    has_curve = (outcome.status == CENSORED).sum() >= FEWEST_EVENT_FREE
    years = _usual_follow_up(outcome if has_curve else everyone)
    if not (
        SHORTEST_YEARS <= years < horizon and everyone.at_risk([years])[0] >= FEWEST_EVENT_FREE
    ):
        return None

    course = _training_course(card)

    def point(outcome: TimeToEventOutcome, risks: Floats, years: float) -> EarlyPoint:
        share = np.interp(years, *course) if course else years / horizon
        expected = np.nanmean(1 - (1 - risks) ** share)
        observed = observed_share(*replace(outcome, horizon=years).labels())
        return EarlyPoint(years=years, expected=expected, observed=observed)

    times = np.linspace(0, years, _POINTS + 1)[1:].tolist() if has_curve else []
    ranking = performance(replace(outcome, horizon=years), risks) if has_curve else None
    return EarlyCheck(
        years=years,
        course="training" if course else "constant",
        patients=count,
        followed=len(followed),
        at_least=point(everyone, all_risks, years),
        curve=[point(outcome, risks, time) for time in times],
        auroc=ranking.metrics["auroc"] if ranking else None,
    )


def _free_unless_posted(
    patients: Rows, dated: History, horizon: float, now: float
) -> TimeToEventOutcome:
    """From each patient's first prediction to their first posted event, or else until now."""
    years, status = years_until(patients, np.array(now)), np.full(len(patients), CENSORED)
    ended = dated.where(lambda rows: rows["status"] != CENSORED).first_of_each_patient()
    events = ended.where(lambda rows: np.isin(rows["patient"], patients["patient"])).read()
    _, rows, own = np.intersect1d(patients["patient"], events["patient"], return_indices=True)
    years[rows], status[rows] = years_followed(patients[rows], events[own]), events["status"][own]
    return TimeToEventOutcome(years, status, horizon)


def _usual_follow_up(outcome: TimeToEventOutcome) -> float:
    """The years that half of the event-free patients have reached."""
    free = outcome.years[outcome.status == CENSORED]
    return float(np.quantile(free, 0.5, method="lower")) if len(free) else 0.0


def _training_course(card: Card) -> tuple[Floats, Floats] | None:
    """Years, and the share of the training cohort's hazard by the horizon that had come by each."""
    follow_up = card.evidence.follow_up if card.evidence else None
    if not follow_up or len(follow_up.overall.incidence) < len(follow_up.years):
        return None
    hazard = -np.log1p(-np.array(follow_up.overall.incidence))
    return (np.array(follow_up.years), hazard / hazard[-1]) if 0 < hazard[-1] < np.inf else None
