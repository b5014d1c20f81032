"""What is to be extracted: the day, the event, and how far follow-up goes."""

from datetime import date
from typing import NamedTuple

from pipelines.extraction.source import Account
from schemas.errors import QuestionsError, UserError
from schemas.options import Extract
from schemas.text.messages import Option, Question
from scoring.charts.chart import today
from scoring.charts.follow_up import EVENTS
from scoring.charts.topics import CONDITION

LAST_CONTACT = "last-contact"


class Plan(NamedTuple):
    day: date
    event: str | None
    # Follow-up may end sooner, with an observation period or at the last contact.
    until: date
    ends_at_last_contact: bool
    # Whether the day is past, so that a patient may not have been known yet.
    is_past: bool


def plan_of(options: Extract) -> Plan:
    """Raises `UserError`."""
    now, at_last_contact = today(), options.follow_until == LAST_CONTACT
    day = _date_of("as_of", options.as_of)
    until = now if at_last_contact else _date_of("follow_until", options.follow_until)
    if options.event is None:
        if options.follow_until:
            raise UserError(Option("follow_until"), " needs ", Option("event"), ".")
    elif options.event not in EVENTS:
        raise UserError(Option("event"), f" is one of {', '.join(EVENTS)}.")
    elif day == now:
        raise UserError(Option("event"), " needs a past day in ", Option("as_of"), ".")
    elif until <= day:
        raise UserError(Option("follow_until"), " must be later than ", Option("as_of"), ".")
    return Plan(day, options.event, until, at_last_contact, day < now)


def _date_of(name: str, given: str | date | None) -> date:
    if given is None:
        return today()
    try:
        found = date.fromisoformat(given.isoformat()[:10] if isinstance(given, date) else given)
    except ValueError:
        other = f", or {LAST_CONTACT}" if name == "follow_until" else ""
        raise UserError(Option(name), f" takes a date such as 2015-01-31{other}.") from None
    if found > today():
        raise UserError(Option(name), " cannot be later than today in UTC.")
    return found


def require_answers(options: Extract, account: Account) -> None:
    """Raises unless the user has said what the source cannot."""
    if options.event and (reason := account.gaps.get(CONDITION)):
        raise UserError(
            f"{reason} So nobody could be said to have had no event: complete the source, "
            "or leave out ",
            Option("event"),
            ".",
        )
    questions = []
    if options.event and not (options.follow_until or account.has_observation_periods):
        questions.append(
            Question(
                "follow_until",
                (),
                "Until when would this source have recorded every patient's event? Give that date "
                "in ",
                Option("follow_until"),
                ". If patients may have left unnoticed, use ",
                Option("follow_until", LAST_CONTACT),
                ".",
            )
        )
    if account.gaps and not options.allow_incomplete:
        questions.append(
            Question(
                "incomplete",
                (),
                *(f"{reason} " for reason in dict.fromkeys(account.gaps.values())),
                "Complete the source, or go on with ",
                Option("allow_incomplete", True),
                f", which leaves in doubt whatever rests on {', '.join(account.gaps)}.",
            )
        )
    if questions:
        raise QuestionsError(questions)
