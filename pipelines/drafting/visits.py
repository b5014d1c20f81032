"""Finds the patient's key, and asks what the layout step has to be told about the rows."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.drafting import names, rules
from pipelines.drafting.identifiers import is_identifier
from pipelines.drafting.keys import choose_key
from pipelines.drafting.profile import Profile
from pipelines.drafting.raw_table import EXCLUDED, RawTable
from pipelines.tables.cells import Cells
from pipelines.tables.groups import is_filled, number_patients, read_keys
from pipelines.tables.joining import entry_rows
from pipelines.tables.layout import Layout, lay_out
from pipelines.tables.layout_questions import find_intervals
from pipelines.tables.numbers import AmbiguousNumberError
from pipelines.tables.outcomes import OutcomeReader
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.text.messages import Message, Option, Question, say
from schemas.text.phrases import counted, quoted
from scoring.statistics.outcome import EVENT

# Among keys that never repeat, this share of blanks is taken for slips.
MOST_BLANK = 0.05
# A column lies on the rows without an outcome when it is this much fuller there.
FULLER = 0.6


class Visits(NamedTuple):
    """The rows that training would use. While there are `questions`, they are only a stand-in."""

    # Of every column, over those rows.
    profiles: list[Profile]
    # Numbers each of those rows' patients.
    patients: Ints
    # Whether each of them has the outcome.
    events: Mask
    key: Profile | None
    questions: list[Question]


def find_visits(
    raw: RawTable, outcome: OutcomeDefinition, status: Floats, *, is_settled: bool
) -> Visits:
    """`status` is each row's outcome, or NaN. Until `outcome` `is_settled`, it is a stand-in."""
    options = raw.options
    reader = OutcomeReader(outcome, raw.index, raw.table.values, options.date_order)
    status = reader.status(raw.cells) if outcome.is_a_date else status
    # A row of totals or units has no outcome, and must not decide what a column is.
    known = ~np.isnan(status)
    profiles = raw.profiles(raw.cells.only(known))
    key, questions = None, list[Question]()
    if options.group is None:
        # Excluding an identifier must not scatter a patient's rows over the folds.
        taken = {*raw.kept, *raw.mapped, *(p for p, why in raw.settled.items() if why != EXCLUDED)}
        key, questions = find_key(profiles, raw.target, taken, raw.settled)
    elif options.group:
        key = profiles[raw.index.require([options.group])]
    if key is None and options.blank_group:
        raise UserError("Name the column that identifies a patient with ", Option("group"), ".")

    group = key.name if key else None
    layout = Layout(group, options.blank_group, options.join_rows, options.rows, raw.where)
    layout, asked = ask_about_rows(raw.cells, layout, reader, status)
    questions += asked
    try:
        laid = lay_out(raw.table.cells, layout, reader)
    except UserError as error:
        # Until the open questions are answered, a fault may be only the stand-in's.
        if isinstance(error, QuestionsError):
            questions += error.questions
        elif is_settled and not questions:
            raise
        return Visits(profiles, np.arange(known.sum()), status[known] == EVENT, key, questions)
    if not (outcome.time or options.rows):
        _ask_about_intervals(raw, laid.cells, laid.patients)
    if laid.left_out:
        status = laid.outcomes.status
        profiles = raw.profiles(laid.cells.only(~np.isnan(status)))
    known = ~np.isnan(status)
    events = status[known] == EVENT
    return Visits(profiles, laid.patients[known], events, key, questions + laid.questions)


def find_key(
    profiles: Sequence[Profile], target: int, taken: Collection[int], unread: Collection[int]
) -> tuple[Profile | None, list[Question]]:
    """The key among the columns that are not `taken`. Those `unread` may hold unclear numbers."""
    index = profiles[target].table.index
    identifiers, others = list[Profile](), list[Profile]()
    for profile in profiles:
        has_own_name = profile.name and index.find_all([profile.name]) == [profile.place]
        if not has_own_name or profile.place == target or profile.place in taken:
            continue
        try:
            is_key = is_identifier(profile) and rules.judge(profile)[0].rule == "identifier"
            (identifiers if is_key else others).append(profile)
        except AmbiguousNumberError:
            if profile.place not in unread:
                raise
    return choose_key(identifiers, others, profiles[target])


def ask_about_rows(
    cells: Cells, layout: Layout, reader: OutcomeReader, status: Floats
) -> tuple[Layout, list[Question]]:
    """The questions on blank keys and split rows, and the layout to go on with meanwhile."""
    if not layout.group:
        return layout, []
    column = cells.columns[reader.index.require([layout.group])]
    keys, known = read_keys(column, fill_down=layout.blank_group == "above"), ~np.isnan(status)
    questions = [] if layout.blank_group else _on_blank_keys(layout.group, keys[known])
    if layout.join_rows is None and not layout.rows and not known.all():
        patients = number_patients(keys)
        is_split = not entry_rows(cells, patients, status, reader)[known].any()
        header = reader.index.header
        if is_split and (asked := _on_split_rows(cells, header, patients, known, layout.group)):
            return layout._replace(join_rows=True), questions + asked
    return layout, questions


def _ask_about_intervals(raw: RawTable, cells: Cells, patients: Ints) -> None:
    """No column can be judged until it is known whether the rows are intervals."""
    header = [name.strip() for name in raw.table.header]
    ends = [
        place
        for place, name in enumerate(header)
        if place not in raw.settled.keys() | raw.kept
        and (names.suggests_follow_up_time(name) or names.mentions_time(name))
    ]
    if found := find_intervals(cells, patients, ends):
        span = [header[place] for place in found]
        text = (
            f"Are a patient's rows consecutive stretches of follow-up, from {span[0]!r} to "
            f"{span[1]!r}? Then say "
        )
        time = Message(Option("time", span), ", ", Option("time_unit"), " and ", Option("horizon"))
        intervals = Message(Option("rows", "intervals"), ", with ", time, ".")
        visits = say("If each is another moment of prediction", "rows", "visits")
        raise QuestionsError([Question("rows", span, text, intervals, visits)])


def _on_blank_keys(name: str, keys: NDArray[np.object_]) -> list[Question]:
    """The question, if rows without a key may belong to a patient who has other rows."""
    given = keys[keys != ""]
    blank = len(keys) - len(given)
    if not blank or (len(set(given)) == len(given) and blank <= MOST_BLANK * len(keys)):
        return []
    text = f"Whose are the {counted(blank, 'row')} with no identifier in {name!r}?"
    above = say("If each continues the patient above", "blank_group", "above")
    alone = say("If each is another patient", "blank_group", "alone")
    return [Question("blank_key", [name], text, above, alone)]


def _on_split_rows(
    cells: Cells, header: Sequence[str], patients: Ints, known: Mask, key: str
) -> list[Question]:
    """The question, if most patients have their inputs on another row than their outcome."""
    with_outcome = np.unique(patients[known])
    elsewhere = ~known & np.isin(patients, with_outcome)
    if len(np.unique(patients[elsewhere])) <= len(with_outcome) / 2:
        return []
    apart = []
    for name, column in zip(header, cells.columns, strict=True):
        filled = is_filled(column)
        share_elsewhere = np.isin(with_outcome, patients[filled & elsewhere]).mean()
        if share_elsewhere - filled[known].mean() > FULLER:
            apart.append(name.strip())
    first_rows = np.unique(patients, return_index=True)[1][with_outcome]
    if not apart and known[first_rows].mean() > 0.5:
        return []
    examples = f", such as {quoted(apart)}," if apart else ""
    text = (
        f"Are the rows of each {key!r} to be joined? The inputs{examples} are on other rows than "
        "the outcome, and the outcome's own row may hold what was measured at follow-up."
    )
    joining = "To take the inputs from each patient's first row without an outcome"
    no = say("To use only the rows that have an outcome, as they are", "join_rows", False)
    return [Question("join_rows", [key], text, say(joining, "join_rows", True), no)]
