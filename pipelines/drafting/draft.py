"""From a table and its target column to a definition in the home folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pprint import pformat

from pydantic import ValidationError

from pipelines.cohort import FEWEST_TO_TRAIN_ON, Cohort
from pipelines.drafting.columns import Judgement, judge_table
from pipelines.drafting.decision import Decision
from pipelines.drafting.document import write_document
from pipelines.drafting.leaks import find_leaks, not_known_at_entry
from pipelines.drafting.options import OutcomeOptions, column_names
from pipelines.drafting.raw_table import RawTable
from pipelines.tables.loading import cohort_of, refuse_ragged, require_events
from pipelines.tables.source import TableSource
from pipelines.tables.whole import WholeTable
from schemas.base import first_fault
from schemas.catalogue import built_in_names
from schemas.definition import NAME_PATTERN, Definition, Source
from schemas.errors import UserError
from schemas.fields import normalise
from schemas.options import Init, Outcome, values_of
from schemas.text.messages import Command, Message, Option
from scoring.storage.atomic import replacing
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings

# No equation takes fewer standard fields.
FEWEST_FIELDS_OF_AN_EQUATION = 5


@dataclass(frozen=True, repr=False)
class Draft:
    """A definition that was written to `path`, and what was decided about each column."""

    path: Path
    # What training will see.
    cohort: Cohort
    columns: list[Decision]
    # Standard fields that columns seem to be, as the `map` option takes them. None was applied.
    suggested_map: dict[str, str]

    @property
    def definition(self) -> Definition:
        return self.cohort.definition

    @property
    def fields(self) -> dict[str, str]:
        """The type of each input."""
        return {name: field.type for name, field in self.definition.fields.items()}

    @property
    def left_out(self) -> dict[str, str]:
        """Why each of the other columns is no input."""
        return {column.name: column.left_out for column in self.columns if column.left_out}

    @property
    def review(self) -> dict[str, list[str]]:
        """Inputs that may not be known at the moment of prediction, and why."""
        return {c.name: c.doubts for c in self.columns if c.doubts and not c.left_out}

    @property
    def remarks(self) -> dict[str, list[str]]:
        """How the unusual values of each input were read."""
        return {c.name: c.remarks for c in self.columns if c.remarks and not c.left_out}

    def summary(self) -> dict[str, object]:
        """All of it, as `init --json` prints it."""
        definition = self.definition
        return {
            "name": definition.name,
            "definition": str(self.path),
            "rows": len(self.cohort),
            "events": self.cohort.count(self.cohort.y),
            "outcome": definition.outcome.model_dump(exclude_none=True),
            "group": definition.group or None,
            "site": definition.site,
            "date": definition.date,
            "fields": self.fields,
            "remarks": self.remarks,
            "review": self.review,
            "left_out": self.left_out,
            "rows_left_out": self.cohort.left_out,
            "suggested_map": self.suggested_map,
            "notes": self.cohort.notes,
        }

    def __repr__(self) -> str:
        return f"Draft({pformat(self.summary(), width=100, sort_dicts=False)})"


def draft_dataset(options: Init, settings: Settings) -> Draft:
    """Writes a definition for the table, unless it raises questions or cannot be trained on."""
    outcome = OutcomeOptions(str(options.target), **values_of(options, Outcome))
    source = TableSource.of(options.data, options)
    path = _definition_path(options.name, settings, force=options.force)
    table = WholeTable.read(source, [outcome.target])
    raw = RawTable(table, options, outcome)
    judged = judge_table(raw)
    refuse_ragged(table.cells)
    # The definition now says what the mapping did.
    table = replace(table, source=replace(source, mapping={}))

    # Follow-up times are read too, so that `find_leaks` can find the flags that go with them.
    readable = [decision for decision in judged.decisions if decision.field]
    cohort = cohort_of(_definition(raw, judged, settings, readable), table)
    fits_an_equation = len(cohort.definition.standard) >= FEWEST_FIELDS_OF_AN_EQUATION
    require_events(cohort, has_start=bool(options.start_from) or fits_an_equation)
    leaks = find_leaks(cohort)
    leaks.certain.update(not_known_at_entry(cohort, table))
    kept = {normalise(table.header[place]) for place in raw.kept}
    for decision in readable:
        if normalise(decision.name) not in kept:
            decision.left_out = decision.left_out or leaks.certain.get(decision.name, "")
        decision.doubts = leaks.doubtful.get(decision.name, [])
    inputs = [decision for decision in readable if not decision.left_out]
    if len(inputs) < len(readable):
        cohort = cohort_of(_definition(raw, judged, settings, inputs), table)
    cohort.notes.extend(_advice(cohort, judged.decisions))
    with replacing(path, parents=True) as file:
        file.write(write_document(cohort.definition, judged.decisions).encode())
    return Draft(path, cohort, judged.decisions, judged.suggested_map)


def _definition_path(name: str, settings: Settings, *, force: bool) -> Path:
    if not re.fullmatch(NAME_PATTERN, name):
        raise UserError(
            f"{name!r} cannot name a dataset: use up to 64 lower-case letters, digits, - and _, "
            "starting with a letter or digit."
        )
    if name in built_in_names():
        taken = f"{name!r} is built in: choose another name, or give your table to "
        raise UserError(taken, Command("train", name), " with ", Option("data"), ".")
    Registry(settings).require_own_name(name)
    path = settings.datasets_dir / f"{name}.toml"
    if path.exists() and not force:
        raise UserError(
            f"{path} exists: choose another name, or replace it with ", Option("force", True), "."
        )
    return path


def _definition(
    raw: RawTable, judged: Judgement, settings: Settings, inputs: Sequence[Decision]
) -> Definition:
    options = raw.options
    if not inputs:
        reasons = (Message(f" {each.name}: ", each.left_out) for each in judged.decisions[:5])
        raise UserError("No column is left to predict from: add measurements.", *reasons)
    names = {normalise(decision.name): decision.name for decision in inputs}
    subgroups = [
        names.get(normalise(name)) or raw.index.own_name(name)
        for name in column_names(options.subgroups, raw.index)
    ]
    excluded = tuple(each.name for each in judged.decisions if each not in inputs)
    try:
        return Definition(
            name=options.name,
            title=options.name,
            group="" if options.group is False and judged.outcome.time else judged.group,
            blank_group=options.blank_group or "alone",
            join_rows=bool(options.join_rows),
            rows=options.rows,
            where=raw.where,
            excluded=excluded if judged.outcome.time else None,
            site=raw.index.own_name(options.site) if options.site else None,
            date=raw.index.own_name(options.date) if options.date else None,
            date_order=options.date_order,
            subgroups=tuple(subgroups),
            start_from=options.start_from,
            outcome=judged.outcome,
            source=_stored_source(raw.table.source, settings),
            fields={decision.name: decision.field for decision in inputs if decision.field},
        )
    except ValidationError as error:
        raise UserError(f"No definition can be drafted so: {first_fault(error)}.") from None


def _advice(cohort: Cohort, decisions: Sequence[Decision]) -> list[str]:
    definition, advice = cohort.definition, list[str]()
    if not definition.start_from and min(cohort.patients_by_outcome()) < FEWEST_TO_TRAIN_ON:
        advice.append(Message("With so few events, training needs ", Option("start_from"), "."))
    found = [decision.rule for decision in decisions]
    dates = found.count("date") + found.count("day_number")
    if not definition.outcome.time and (dates > 1 or "follow_up" in found):
        text = "If patients were followed for different times, draft again with "
        takes = ", which takes a column of time or the first and the last date, "
        rest = Message(Option("horizon"), " and ", Option("force", True), ".")
        advice.append(Message(text, Option("time"), takes, rest))
    return advice


def _stored_source(source: TableSource, settings: Settings) -> Source:
    """A table inside the home folder is found again after that folder has moved."""
    if path := source.path:
        path = path.absolute().parent.resolve() / path.name
        if path.is_relative_to(settings.home):
            path = ".." / path.relative_to(settings.home)
    stored = path.as_posix() if path else None
    return Source(path=stored, encoding=source.encoding, sheet=source.sheet)
