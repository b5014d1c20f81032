"""Posted outcomes as labels, and the figures of the risks that were given for them."""

import numpy as np

from schemas.arrays import Floats, Mask
from schemas.figures import Estimate, Performance
from scoring.statistics.counts import has_enough_of_each
from scoring.statistics.curves import observed_share
from scoring.statistics.metrics import measure
from scoring.statistics.outcome import CENSORED, EVENT, BinaryOutcome, Outcome, TimeToEventOutcome
from service.monitoring.history import History
from service.monitoring.period import YEAR
from service.monitoring.spool import Rows

# Observed and expected events agree well enough while neither is this many times the other.
TOLERANCE = 1.25
# Figures come from a sample of more patients than this, so that memory is bounded.
MOST_JUDGED = 200_000


def due_by(history: History, horizon: float | None, now: float) -> History:
    """The predictions that are older than the horizon.

    Events are posted early and their absence cannot be, so younger ones would overstate risk.
    """
    return history.between(0, now - horizon * YEAR) if horizon else history


def years_until(rows: Rows, times: Floats) -> Floats:
    """From each prediction to a time. A date is its midnight, and so may come before."""
    return np.asarray(np.maximum(times - rows["time"], 0) / YEAR)


def years_followed(start: Rows, posted: Rows) -> Floats:
    """Until each outcome's date."""
    return years_until(start, _dates(posted))


def _dates(posted: Rows) -> Floats:
    """An event without a date had happened by the time it was posted."""
    return np.where(np.isnan(posted["date"]), posted["posted"], posted["date"])


def is_timed(posted: Rows) -> Mask:
    """False for "no event" without a date, which says how things stood at the horizon."""
    return np.asarray(~np.isnan(posted["date"]) | (posted["status"] != CENSORED))


def brought_up_to_date(posted: Rows, versions: list[int]) -> Rows:
    """Each "no event as of" gives way to later news on another of the patient's predictions.

    That news is their first event of either kind, or else the last date on which they had none.
    Only the rows of `versions` take part.
    """
    takes_part = is_timed(posted) & np.isin(posted["version"], versions)
    timed = posted[takes_part]
    dates = _dates(timed)
    is_free = timed["status"] == CENSORED
    order = np.lexsort((np.where(is_free, -dates, dates), is_free, timed["patient"]))
    timed, dates = timed[order], dates[order]

    rows = np.flatnonzero(takes_part & (posted["status"] == CENSORED))
    news = np.searchsorted(timed["patient"], posted["patient"][rows])
    is_later = dates[news] >= posted["date"][rows]
    rows, news, updated = rows[is_later], news[is_later], posted.copy()
    updated["status"][rows], updated["date"][rows] = timed["status"][news], dates[news]
    return updated


def outcome_of(due: Rows, horizon: float | None) -> Outcome:
    """An outcome without a date is never put later than the horizon."""
    if horizon is None:
        return BinaryOutcome((due["status"] == EVENT).astype(np.intp))
    years = np.where(is_timed(due), years_followed(due, due), horizon)
    years = np.where(np.isnan(due["date"]), np.minimum(years, horizon), years)
    return TimeToEventOutcome(years, due["status"].copy(), horizon)


def count_known(due: History, horizon: float | None) -> int:
    return int(due.mask(lambda rows: outcome_of(rows, horizon).known).sum())


def as_answered(due: History, horizon: float | None) -> tuple[Outcome, Floats]:
    """The outcomes of the rows, or of a sample of many, and the risks that were given."""
    drawn = due.sample(MOST_JUDGED)
    return outcome_of(drawn, horizon), drawn["risk"]


def performance(outcome: Outcome, risks: Floats) -> Performance | None:
    """None until enough patients have each outcome. Thresholds differ, so none is applied."""
    y, weight = outcome.labels()
    if not has_enough_of_each(y, weight):
        return None
    return measure(y, np.ascontiguousarray(risks), None, np.arange(len(y)), 0, weight)


def observed_to_expected(outcome: Outcome, risks: Floats) -> Estimate | None:
    """The observed rate over the mean risk: above 1 where risk is understated."""
    y, weight = outcome.labels()
    if not has_enough_of_each(y, weight):
        return None
    return ratio(observed_share(y, weight), float(risks.mean()))


def ratio(observed: Estimate, expected: float) -> Estimate:
    """The estimate and its interval, each divided by what was expected."""
    expected = max(expected, 1e-9)
    return Estimate(**{end: figure / expected for end, figure in observed})


def is_far_from_one(estimate: Estimate, tolerance: float = TOLERANCE) -> bool:
    """Whether a ratio differs from 1 beyond chance, and by enough to matter."""
    return estimate.excludes(1) and not 1 / tolerance <= estimate.value <= tolerance
