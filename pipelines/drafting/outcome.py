"""Works out which of the target's values mean the outcome, and how follow-up is recorded."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from pipelines.drafting import names
from pipelines.drafting.dates import holds_dates
from pipelines.drafting.options import MISSING, OutcomeOptions, column_names, split_lists
from pipelines.drafting.profile import Profile
from pipelines.drafting.target import BLANK, MAX_VALUES, Target, left_early, means_no_event
from pipelines.tables.header import HeaderIndex
from pipelines.tables.layout import selected
from pipelines.tables.whole import WholeTable
from schemas.base import first_fault
from schemas.definition import OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.fields import Code
from schemas.text.messages import Message, Option, Question, joined, say
from schemas.text.phrases import in_years, quoted

_START_AND_END = Option("time", ("START", "END"))


def describe_outcome(
    table: WholeTable, options: OutcomeOptions, where: Mapping[str, Code]
) -> OutcomeDefinition:
    """How the table records the outcome. Raises `QuestionsError` if unclear."""
    cells = selected(table, where)
    target = Profile(table, table.index.require([options.target]), cells)
    outcome, questions = draft_outcome(target, options.completed(table.header, cells))
    if questions:
        raise QuestionsError(questions)
    return outcome


def draft_outcome(
    profile: Profile, options: OutcomeOptions
) -> tuple[OutcomeDefinition, list[Question]]:
    """The outcome, and the questions that it raises. While there are any, it is only a stand-in."""
    index = profile.table.index
    follow_up, questions = _follow_up(options, index)
    within = f" within {in_years(options.horizon)}" if options.horizon else ""
    if options.event_date and index.require([options.event_date]) == profile.place:
        if split_lists(options.positive) or split_lists(options.competing):
            fault = "A target that is the event's date has no codes. For competing events, give "
            raise UserError(fault, Option("target"), " a column of statuses.")
        follow_up |= {"columns": (profile.name,), "event_date": profile.name}
        return _checked(label=f"{profile.name} has a date{within}", **follow_up), questions
    if profile.variety > MAX_VALUES and holds_dates(profile):
        raise QuestionsError([_on_a_dated_target(profile.name)])
    target, has_time = Target(profile, options), "time" in follow_up
    events = target.positive or target.evident(has_time=has_time)
    if BLANK in target.open:
        events = events or (target.open[:1] if len(target.open) == 2 else [])
        questions.append(_on_blanks(target))
    others = [label for label in target.open if label not in events]
    if events:
        questions += _on_competing(target, others) if has_time else _on_leaving(target, others)
    else:
        questions.append(_on_the_outcome(target, has_time=has_time))
        events, others = others[:1], others[1:]
    negative = [*target.negative, *others]
    if not events or not (negative or target.competing):
        labels = quoted([*events, *negative, *target.competing])
        raise UserError(Option("positive"), f" takes some, but not all, of {labels}.")
    outcome = _checked(
        label=f"{target.name} is {' or '.join(events)}{within}",
        columns=(target.name,),
        positive=target.codes(events),
        negative=target.codes(negative),
        competing=target.codes(target.competing),
        unknown=target.codes(target.unknown),
        **follow_up,
    )
    return outcome, questions


def _checked(**keys: Any) -> OutcomeDefinition:
    try:
        return OutcomeDefinition(**keys)
    except ValidationError as error:
        fault = first_fault(error)
        raise UserError(f"The outcome's options do not fit together: {fault}.") from None


def follow_up_options(column: str) -> Message:
    """The options that describe follow-up, as a question offers them."""
    unit = names.unit_of_time(column) or "days|months|years"
    return Message(
        Option("time", column), ", ", Option("time_unit", unit), " and ", Option("horizon", "YEARS")
    )


def _follow_up(
    options: OutcomeOptions, index: HeaderIndex
) -> tuple[dict[str, Any], list[Question]]:
    columns = list(map(index.own_name, column_names(options.time, index)))
    if options.event_date and len(columns) != 2:
        needs = " needs the dates of entry and last contact: give "
        raise UserError(Option("event_date"), needs, _START_AND_END, ".")
    if not columns:
        if options.time_unit or options.events_at_entry or split_lists(options.competing):
            raise UserError("Follow-up needs its time: give ", follow_up_options("COLUMN"), ".")
        return {"horizon_years": options.horizon}, []
    if len(columns) > 2:
        raise UserError(Option("time"), " takes one column, or its start and its end.")
    questions = []
    keys: dict[str, Any] = {"time": tuple(columns), "horizon_years": options.horizon or 1}
    keys["events_at_entry"] = options.events_at_entry
    if options.event_date:
        keys["event_date"] = index.own_name(options.event_date)
    if len(columns) == 2:
        named = set(map(names.unit_of_time, columns))
        keys["time_unit"] = options.time_unit or (named.pop() if len(named) == 1 else None)
    else:
        unit = options.time_unit or names.unit_of_time(columns[0])
        keys |= {"time": columns[0], "time_unit": unit or "days"}
        if not unit:
            text = f"Is {columns[0]!r} in days, months or years? Say so, as in "
            questions.append(Question("time_unit", columns, text, Option("time_unit", "days"), "."))
    if options.horizon is None:
        text = "Within how many years is the event to be predicted? Say so, as in "
        questions.append(Question("horizon", columns, text, Option("horizon", 10), "."))
    return keys, questions


def _on_a_dated_target(name: str) -> Question:
    text = f"Is {name!r} the date of the event, and blank where there was none? If so, say "
    span = Message(", with the dates of entry and last contact as ", _START_AND_END)
    otherwise = ". If not, choose another target."
    return Question("event_date", [name], text, Option("event_date", name), span, otherwise)


def _on_blanks(target: Target) -> Question:
    name = target.name
    text = Message(f"Does a blank in {name!r} mean no outcome?", say("If so", "negative", BLANK))
    otherwise = " If not, add the patients without the outcome."
    if len(target.positive) + len(target.competing) + len(target.open) > 2:
        unknown = " If it means that the outcome is not known, name the values that mean none with "
        otherwise = Message(unknown, Option("negative"), ".")
    return Question("blank_outcome", [name], text, otherwise)


def _on_the_outcome(target: Target, *, has_time: bool) -> Question:
    text = (
        f"Which value of {target.name!r} is the outcome? Name one or more of {quoted(target.open)}"
    )
    if has_time:
        rest = Message(", and any event that rules it out with ", Option("competing"), ".")
    else:
        rest = joined(" ", [".", *_on_leaving(target, target.open)])
    return Question("outcome", [target.name], text, " with ", Option("positive"), rest)


def _on_leaving(target: Target, labels: Sequence[str]) -> list[Question]:
    if not (left := list(filter(left_early, labels))):
        return []
    as_missing = Option("read_as", {f"{target.name}:{label}": MISSING for label in left})
    text = (
        f"Were the patients whose {target.name!r} is {quoted(left)} followed for less time than "
        "the others? Then give "
    )
    counting = Message(". To count them as without the outcome, say ", Option("negative", left))
    answers = Message(follow_up_options("COLUMN"), counting, ", or leave them out with ")
    return [Question("left_early", [target.name], text, answers, as_missing, ".")]


def _on_competing(target: Target, labels: Sequence[str]) -> list[Question]:
    unclear = [label for label in labels if label != BLANK and not means_no_event(label)]
    if not unclear or len(labels) + len(target.negative) == 1:
        return []
    text = f"What is meant by {quoted(unclear)} in {target.name!r}?"
    case = "For an event that rules the outcome out, such as another cause of death"
    none = say("If the patient was last seen without an event", "negative", unclear)
    return [Question("competing", [target.name], text, say(case, "competing", unclear), none)]
