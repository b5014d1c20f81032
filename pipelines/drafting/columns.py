"""Judges all the columns of a table, and gathers every question that they raise."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipelines.drafting import rules, standards
from pipelines.drafting.decision import Decision
from pipelines.drafting.keys import on_shared_patients
from pipelines.drafting.outcome import draft_outcome, follow_up_options
from pipelines.drafting.profile import Profile
from pipelines.drafting.raw_table import RawTable
from pipelines.drafting.repeated_patients import MIN_REPEATED_SHARE
from pipelines.drafting.visits import find_visits
from pipelines.tables.dates import read_dates
from schemas.arrays import Ints
from schemas.definition import SUBJECT, OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.text.messages import Message, Option, Question, joined
from schemas.text.phrases import quoted

# A table with more follow-up times has one for each of several events.
MAX_ASKED_TIMES = 3


class Judgement(NamedTuple):
    """What was made of a table."""

    outcome: OutcomeDefinition
    # The name of the patient's key.
    group: str | None
    # Every column but the target, in order.
    decisions: list[Decision]
    suggested_map: dict[str, str]


def judge_table(raw: RawTable) -> Judgement:
    """Judges every column, or raises `QuestionsError` with all that the user has to say first."""
    options, target = raw.options, raw.profiles()[raw.target]
    outcome, on_outcome = draft_outcome(target, raw.outcome)
    status = np.array([outcome.positions.get(token, np.nan) for token in target.tokens])
    visits = find_visits(raw, outcome, status[target.distinct.of_row], is_settled=not on_outcome)

    judged = []
    for profile in visits.profiles:
        profile.count_owners_by(visits.patients)
        # Once the follow-up time is known, a second one is found by comparing the two.
        profile.events = None if outcome.time else visits.events
        judged += [(profile, decision) for decision in _decisions(raw, profile, visits.key)]
    decisions = [decision for _, decision in judged]
    inputs = [(profile, decision) for profile, decision in judged if not decision.left_out]

    questions = on_outcome + visits.questions + _on_columns(decisions, outcome, visits.patients)
    questions += _on_dates(raw, outcome)
    is_told = options.group is not None or options.blank_group or options.join_rows
    if not (is_told or visits.questions):
        compared = list(dict.fromkeys(profile for profile, _ in inputs))
        texts = [profile for profile, decision in judged if decision.rule in ("date", "free_text")]
        target = visits.profiles[raw.target]
        questions += on_shared_patients(compared, texts, target, visits.patients)
    if questions:
        raise QuestionsError(_one_of_each_kind(questions))
    group = visits.key.name if visits.key else None
    return Judgement(outcome, group, decisions, standards.suggestions(inputs, raw.standards))


def _decisions(raw: RawTable, profile: Profile, key: Profile | None) -> list[Decision]:
    place, name = profile.place, profile.name
    if not name:
        is_blank = profile.distinct.texts.to_pylist() == [""]
        return [] if is_blank else [Decision(f"column {place + 1}", left_out="It has no name.")]
    alike = raw.index.find_all([name])
    # A column is not found by its own name when it only repeats an earlier one.
    if place == raw.target or place not in alike:
        return []
    if place in raw.settled:
        return [Decision(name, left_out=raw.settled[place])]
    if key and place == key.place:
        return [Decision(name, left_out=rules.AN_IDENTIFIER)]
    if len(alike) > 1:
        why = "Another column has this name, in some letter case: rename one to use them."
        return [Decision(name, left_out=why)]
    if place in raw.mapped:
        found = _as_mapped(raw, profile)
    else:
        found = standards.constant_category(profile, raw.standards) or rules.judge(profile)
    # Requests reserve one name, but a table's names match in any letter case.
    return [replace(each, name=SUBJECT.title()) if each.name == SUBJECT else each for each in found]


def _as_mapped(raw: RawTable, profile: Profile) -> list[Decision]:
    mapped = [standards.mapped(profile, *item) for item in raw.mapped[profile.place].items()]
    by_name = {decision.name: decision for decision in mapped}
    if len(by_name) < len(mapped):
        raise UserError(
            f"{profile.name!r} can be only one standard field: correct ", Option("map"), "."
        )
    halves = {decision.name: decision for decision in rules.halves(profile)}
    return list((halves | by_name).values())


def _on_columns(
    decisions: Sequence[Decision], outcome: OutcomeDefinition, patients: Ints
) -> list[Question]:
    questions = [q for each in decisions if not each.left_out for q in each.questions]
    if sites := [each.name for each in decisions if each.rule == "site"]:
        text = (
            f"Does {_any_of(sites)} name each patient's hospital or study? Pooling sites flatters "
            "a model. If so, hold each out in turn with "
        )
        answer = Option("site", sites[0])
        questions.insert(0, Question("site", sites, text, answer, _otherwise(sites)))
    found = [each for each in decisions if each.rule in ("follow_up", "time_to_event")]
    # Where patients come back, such times count from the first visit, and fit no later row.
    has_later_visits = len(np.unique(patients)) < (1 - MIN_REPEATED_SHARE) * len(patients)
    if found and not outcome.time and not (has_later_visits and len(found) > MAX_ASKED_TIMES):
        columns, times = [each.name for each in found], [each.name for each in found if each.field]
        text = (
            f"Does {_any_of(columns)} describe follow-up? It would give the outcome away, and "
            "patients who left early would count wrongly. If so, give "
        )
        answers = follow_up_options(times[0] if len(times) == 1 else "COLUMN")
        questions.insert(0, Question("follow_up", columns, text, answers, _otherwise(columns)))
    return questions


def _any_of(columns: Sequence[str]) -> str:
    return f"one of {quoted(columns)}" if len(columns) > 1 else repr(columns[0])


def _otherwise(columns: list[str]) -> Message:
    keep, exclude = Option("keep", columns), Option("exclude", columns)
    return Message(". Name ordinary inputs with ", keep, ", or leave them out with ", exclude, ".")


def _one_of_each_kind(questions: Sequence[Question]) -> list[Question]:
    by_kind = defaultdict(list)
    for question in dict.fromkeys(questions):
        by_kind[question.kind].append(question)
    return [
        Question(kind, dict.fromkeys(c for q in alike for c in q.columns), joined("\n   ", alike))
        for kind, alike in by_kind.items()
    ]


def _on_dates(raw: RawTable, outcome: OutcomeDefinition) -> list[Question]:
    options, questions = raw.options, []
    spans = [outcome.time_columns] if len(outcome.time_columns) == 2 else []
    for span in (*spans, *([(options.date,)] if options.date else [])):
        columns = [raw.cells.columns[raw.index.require([name])] for name in span]
        try:
            read_dates(columns, span[0], options.date_order)
        except QuestionsError as error:
            questions += error.questions
    return questions
