"""Who enters a cohort on a chart's day, and how their follow-up ends."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Literal, NamedTuple

from scoring.charts.chart import Chart
from scoring.charts.readers.diagnoses import is_sure
from scoring.charts.resources import Concept, Condition, Instant

# The diseases of each event. Each has the code lists `acute_…` and `past_…`.
EVENTS = {
    "infarction-or-stroke": ("infarction", "stroke"),
    "infarction": ("infarction",),
    "stroke": ("stroke",),
}


class Removal(StrEnum):
    """A rule that keeps a patient out of a table."""

    NOT_BORN = "not yet born"
    DEAD = "already dead"
    UNDATED_DEATH = "died on an unknown day"
    EARLIER_EVENT = "had the event already"
    UNDATED_EVENT = "had the event on an unknown day"
    UNCODED_EVENT = "may have had the event, under a code that is not listed"
    NO_FOLLOW_UP = "not observed afterwards"


class FollowUp(NamedTuple):
    """How follow-up ended, and when."""

    status: Literal["event", "competing", "censored"]
    day: date


def removal_of(chart: Chart) -> Removal | None:
    """The rule, if any, by which the patient was not there on the chart's day."""
    if chart.born and chart.born > chart.day:
        return Removal.NOT_BORN
    return {True: Removal.DEAD, None: Removal.UNDATED_DEATH, False: None}[chart.was_dead]


def end_follow_up(
    chart: Chart, event: str, until: date, causes: Iterable[Concept] = ()
) -> FollowUp | Removal:
    """At the first of the event, death and `until`. `causes` are those recorded for the death.

    Raises `RefusedError` if a Condition is not valid.
    """
    if removal := removal_of(chart):
        return removal
    acute = chart.terminology.named(*(f"acute_{disease}" for disease in EVENTS[event]))
    past = chart.terminology.named(*(f"past_{disease}" for disease in EVENTS[event]))
    history = chart.terminology.named("past_event")
    listed = [c for c in chart.conditions_ever if c.code.is_in(acute) or c.code.is_in(past)]
    sure = [each for each in listed if is_sure(each, acute)]
    if any(chart.had_begun(each) for each in sure):
        return Removal.EARLIER_EVENT
    new = [c for c in sure if not (c.code.is_in(past) or c.code.is_like(history))]
    days = [_day_of(chart, each) for each in new]
    if None in days or any(chart.had_begun(each) is None for each in sure):
        return Removal.UNDATED_EVENT
    if until <= chart.day:
        return Removal.NO_FOLLOW_UP
    # The first of equals is taken, so an event on the day of death is an event.
    ends = [FollowUp("event", day) for day in days if day]
    if chart.death:
        # An event that was entered after the death cannot have come after it.
        is_fatal = any(cause.is_in(acute) for cause in causes) or bool(ends)
        ends.append(FollowUp("event" if is_fatal else "competing", _middle(chart.death)))
    end = min([*ends, FollowUp("censored", until)], key=lambda each: each.day)
    # A name is no proof of an event, but a patient who has one is not known to be free of it.
    named = (c for c in chart.conditions_ever if c.code.is_like(acute) and not c.is_unsure)
    uncoded = (c for c in named if not (chart.understands(c.code) or c.code.is_like(history)))
    uncoded_days = filter(None, (_day_of(chart, each) for each in uncoded))
    if end.status != "event" and any(day <= end.day for day in uncoded_days):
        return Removal.UNCODED_EVENT
    return end


def _day_of(chart: Chart, condition: Condition) -> date | None:
    """For one that had not begun on the chart's day. None if its onset is not a day."""
    is_vague = not condition.onset and (condition.onset_string or condition.onset_age.value)
    if is_vague or not (time := condition.time) or chart.has_come(time):
        return None
    recorded = condition.recorded_date
    day = _middle(time)
    return min(day, recorded.last_day) if recorded and recorded >= time else day


def _middle(moment: Instant) -> date:
    return moment.date() + (moment.last_day - moment.date()) / 2
