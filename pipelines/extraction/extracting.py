"""Takes a source through its shards and the workers to a table."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from tempfile import TemporaryFile

import pandas as pd
import pyarrow as pa

from pipelines.extraction.bulk.reading import BulkSource
from pipelines.extraction.omop.reading import open_omop
from pipelines.extraction.omop.tables import open_database, tables_in
from pipelines.extraction.plan import plan_of, require_answers
from pipelines.extraction.rows import RowReader, Tally
from pipelines.extraction.shards import Shards
from pipelines.extraction.source import Source
from pipelines.extraction.summary import Summary, summarise
from pipelines.training.search.progress import Progress
from pipelines.training.search.workers import start_workers
from schemas.definition import SUBJECT
from schemas.errors import UserError
from schemas.fields import DOUBT
from schemas.options import Extract
from scoring.charts.record import charted_fields
from scoring.charts.terminology import Terminology, read_value_sets
from scoring.storage.paths import expanded
from scoring.storage.settings import Settings


def extract_table(options: Extract, settings: Settings) -> tuple[pa.Table, Summary]:
    """The table as text, in the order of its subjects. Raises `UserError`."""
    plan, terminology = plan_of(options), Terminology(read_value_sets(settings.value_sets))
    # The file has no name, so nobody else can open it, and it goes however this process ends.
    with (
        start_workers(options.dask_scheduler, progress=options.progress) as workers,
        TemporaryFile() as spool,
    ):
        with _open(str(options.source), terminology, workers.progress) as source:
            require_answers(options, source.account)  # before the long read, as far as is known
            shards = Shards(source.rows(), spool)
            require_answers(options, source.account)
        if not shards:
            raise UserError("The source holds no patients.")
        reader = RowReader(plan, terminology, source.account)
        tasks = (partial(reader.read, shard) for shard in shards)
        parts = workers.map_lazily("Reading charts", tasks, len(shards))
    tally = Tally()
    for _, its in parts:
        tally.add(its)
    table = pa.concat_tables(rows for rows, _ in parts).sort_by(SUBJECT)
    for name, value in settings.site_values.items():
        table = table.add_column(1, name, pa.repeat(value, len(table)))
    return table, summarise(table, tally, plan, source.account)


def _open(
    source: str, terminology: Terminology, progress: Progress
) -> AbstractContextManager[Source]:
    if "://" in source:
        return open_omop(open_database(source), terminology, progress)
    if not (folder := expanded(source)).is_dir():
        # It is not quoted, since a mistyped URL may hold a password.
        raise UserError("The source is neither a folder nor a database URL: check it.")
    if "person" in (tables := tables_in(folder)):
        return open_omop(nullcontext(tables), terminology, progress)
    return nullcontext(BulkSource(folder, terminology, progress))


def as_frame(table: pa.Table) -> pd.DataFrame:
    """Numbers are floats, so a column of them that holds a doubt is one of objects."""
    frame = table.to_pandas()
    numeric = {name for name, field in charted_fields().items() if field.type == "number"}
    for name in {*numeric, "years"}.intersection(frame.columns):
        doubts = frame[name] == DOUBT
        numbers = frame[name].mask(doubts).astype(float)
        frame[name] = numbers.astype(object).mask(doubts, DOUBT) if doubts.any() else numbers
    return frame
