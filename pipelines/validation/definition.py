"""The definition by which a validation table is read: the version's, as the options change it."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from pipelines.drafting.names import suggests_follow_up_time, unit_of_time
from pipelines.drafting.options import OutcomeOptions, split_lists
from pipelines.drafting.outcome import describe_outcome
from pipelines.drafting.selected_rows import SelectedRows
from pipelines.drafting.target import BLANK
from pipelines.drafting.visits import ask_about_rows
from pipelines.tables import WholeTable
from pipelines.tables.decoding import names_in
from pipelines.tables.layout import Layout
from pipelines.validation.options import ValidationOptions
from schemas.definition import Definition, OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.fields import Code
from schemas.options import Outcome, Subgroups, values_of
from schemas.text.messages import Message, Option, Question
from schemas.text.phrases import in_years


def definition_for(table: WholeTable, stored: Definition, options: ValidationOptions) -> Definition:
    """Raises `QuestionsError` if it is unclear what the table's outcome or its rows are."""
    for name in ("group", "site", "date"):
        if (column := getattr(options, name)) and table.index.find([column]) is None:
            raise UserError(f"The table has no column {column!r}: correct ", Option(name), ".")
    changes = {key: value for key, value in values_of(options, Subgroups).items() if value}
    changes["where"] = where = dict(options.where or _own_where(table, stored, options))
    outcome = _outcome(table, stored.outcome, options, where)
    label = options.label_for(stored.outcome) or outcome.label
    changes["outcome"] = outcome.model_copy(update={"label": label})
    subgroups = [*stored.subgroups, *split_lists(options.subgroups)]
    changes["subgroups"] = tuple(dict.fromkeys(subgroups))
    # The model's usual comparators are for its own horizon.
    usual = () if options.changes_horizon(stored.outcome) else stored.scores
    changes["scores"] = tuple(dict.fromkeys([*usual, *options.named_scores()]))
    definition = stored.model_copy(update=changes)
    # Where no row has an outcome, reading the patients explains that.
    has_target = table.index.find(outcome.columns) is not None
    if has_target and len((read := SelectedRows(definition, table)).known):
        definition = _with_layout(definition, stored, read, options)
    if not options.full_follow_up:
        _ask_about_follow_up(definition, table.header)
    return definition


def _own_where(
    table: WholeTable, stored: Definition, options: ValidationOptions
) -> dict[str, Code]:
    """The version's own choice of rows holds for its own target, in a table with the column."""
    if options.target not in (None, *stored.outcome.columns):
        return {}
    return {name: value for name, value in stored.where.items() if table.index.find_all([name])}


def _outcome(
    table: WholeTable, own: OutcomeDefinition, options: ValidationOptions, where: dict[str, Code]
) -> OutcomeDefinition:
    """Without a `target`, an option changes only its own part of the definition's outcome."""
    named: dict[str, Any] = values_of(options, Outcome) | {"target": options.target}
    given = {key: value for key, value in named.items() if split_lists(value)}
    if not (options.target or (given and own.columns)):
        return own
    usual: dict[str, Any] = {"horizon": own.horizon_years}
    if not options.target:
        usual["target"] = own.columns[0]
        if "time" not in given:
            usual |= {"time": own.time, "time_unit": own.time_unit}
            usual |= {"event_date": own.event_date, "events_at_entry": own.events_at_entry}
        if "positive" not in given:
            usual |= {"positive": own.positive, "competing": own.competing}
            usual["negative"] = [BLANK] if "" in own.negative else None
    return describe_outcome(table, OutcomeOptions(**usual | given), where)


def _with_layout(
    definition: Definition, stored: Definition, read: SelectedRows, options: ValidationOptions
) -> Definition:
    """What the `stored` definition says about rows holds only where this table is laid out so."""
    outcome, index = definition.outcome, read.reader.index
    group, questions = options.group or None, list[Question]()
    if options.group is None and stored.group and index.find([stored.group]) is not None:
        group = stored.group
    elif options.group is None:
        key, questions = read.find_key()
        group = key.name if key else None
        if key is None and outcome.time:
            questions += read.on_shared_patients()

    is_alike = group is not None and group == stored.group
    blank_group = options.blank_group or (stored.blank_group if is_alike else None)
    rows = options.rows
    if is_alike and outcome.time == stored.outcome.time and not options.join_rows:
        rows = rows or stored.rows
    layout = Layout(group, blank_group, options.join_rows, rows, definition.where)
    layout, asked = ask_about_rows(read.cells, layout, read.reader, read.status)
    questions += [q for q in asked if not (is_alike and stored.join_rows and q.kind == "join_rows")]
    if questions:
        raise QuestionsError(questions)
    settled = {"blank_group": blank_group or "alone", "join_rows": bool(layout.join_rows)}
    return definition.model_copy(update=layout._asdict() | settled)


def _ask_about_follow_up(definition: Definition, header: Sequence[str]) -> None:
    """Read as yes or no, a study's events would all count as within the horizon."""
    outcome = definition.outcome
    if outcome.time or not (outcome.horizon_years and outcome.columns):
        return
    known = names_in(definition)
    times = [name for name in header if name not in known and suggests_follow_up_time(name)]
    if not times:
        return
    # A study with several outcomes names each time after its own: TIMECVD goes with CVD.
    target = outcome.columns[0].lower()
    column = max(
        times, key=lambda x: SequenceMatcher(None, target, x.lower().replace("time", "")).ratio()
    )
    unit = Option("time_unit", unit_of_time(column) or "days|months|years")
    question = Question(
        "follow_up",
        [column],
        f"Is {column!r} the time until the event or the last contact? If so, add ",
        Message(Option("time", column), " and ", unit),
        f". If everyone was followed equally long, for {in_years(outcome.horizon_years)}, add ",
        Option("full_follow_up", True),
        ".",
    )
    raise QuestionsError([question])
