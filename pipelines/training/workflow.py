"""The steps of one training, in order."""

import time
from dataclasses import replace

from pipelines.cohort import Cohort
from pipelines.tables import TableSource, WholeTable
from pipelines.tables.loading import cohort_of, load_table
from pipelines.tables.overlap.records import remember_patients
from pipelines.training.fitting import Fitted, fit_version
from pipelines.training.options import TrainingOptions
from pipelines.training.recording import record
from pipelines.training.search.workers import Workers
from pipelines.training.starting import start_from
from pipelines.training.summaries import Recorded, SearchRun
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


def train_version(
    options: TrainingOptions, cohort: Cohort, settings: Settings, workers: Workers
) -> tuple[Fitted, Recorded]:
    """Search, record the search in MLflow, and register the winner if it may be stored.

    The options must already be applied to the cohort's definition.
    """
    started, definition, say = time.time(), cohort.definition, workers.progress.say
    say(f"{definition.name}: {len(cohort):,} rows, {cohort.count(cohort.y):,} with the outcome.")
    say(*cohort.notes)
    start = None
    if definition.start_from:
        cohort, start = start_from(definition.start_from, cohort, settings)
    fitted = fit_version(options, cohort, workers, start, settings.site_values)
    with fitted.timing("tracking"):
        if fitted.stored and (card := fitted.stored.card).training:
            say(*card.training.notes)
            remember_patients(settings, card, cohort, start.stored.card if start else None)
        params = {
            "dataset": definition.name,
            "data_sha256": cohort.sha256,
            "rows": len(cohort),
            "preset": options.title,
            "max_features": definition.max_features,
            "start_from": cohort.definition.start_from or "none",
            "seed": options.seed,
        }
        return fitted, record(SearchRun(params, started, fitted.leaderboard, fitted.stored))
