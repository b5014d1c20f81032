"""Reads the cohort that a training learns from."""

from dataclasses import replace

from pipelines.cohort import Cohort
from pipelines.tables import TableSource, WholeTable
from pipelines.tables.loading import cohort_of, load_table
from pipelines.training.options import TrainingOptions
from schemas.catalogue import load_definition
from schemas.definition import Definition
from schemas.errors import QuestionsError
from schemas.options import Train
from schemas.text.messages import Question
from scoring.storage.settings import Settings


def read_cohort(options: Train, training: TrainingOptions, settings: Settings) -> Cohort:
    """The cohort, under its definition as the options change it."""
    written = load_definition(options.name, settings.datasets_dir)
    definition = training.applied_to(written)
    source = None if options.data is None else TableSource.of(options.data, options)
    if source is None:
        own = definition.source
        encoding = own.encoding if options.encoding == "utf-8" else options.encoding
        own = own.model_copy(update={"sheet": options.sheet or own.sheet, "encoding": encoding})
        definition = definition.model_copy(update={"source": own})
    table = load_table(definition, settings, source)
    cohort = cohort_of(definition, table, training.fields(definition))
    if definition.group is None and definition.outcome.time and (source or definition.source.path):
        _ask_about_key(definition, table)
    return replace(cohort, notes=[*cohort.notes, *training.notes_on(written)])


def _ask_about_key(definition: Definition, table: WholeTable) -> None:
    """With follow-up time, a patient's several rows would each count as a whole patient."""
    from pipelines.drafting.selected_rows import SelectedRows  # Most trainings need no drafting.

    rows = SelectedRows(definition, table)
    key = rows.find_key()[0] if len(rows.known) else None
    if key and key.variety < key.measured:
        text = (
            f"Does {key.name!r} identify a patient? It repeats. If so, add "
            f'`group = "{key.name}"` at the top of the definition. If every row is another '
            'patient, add `group = ""`.'
        )
        raise QuestionsError([Question("key", [key.name], text)])
