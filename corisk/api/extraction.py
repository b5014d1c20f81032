"""`corisk.extract`"""

from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pyarrow as pa

from corisk.api.arguments import function_of
from corisk.database import record_event
from corisk.output import require_csv, whole_output
from pipelines.extraction.extracting import as_frame, extract_table
from pipelines.extraction.summary import Summary
from pipelines.tables.csv_output import write_rows
from schemas.options import Extract
from scoring.storage.settings import Settings

_ROWS_AT_A_TIME = 10_000


@function_of(Extract)
def extract(options: Extract) -> pd.DataFrame:
    """A table with one row for each patient of a FHIR bulk export or an OMOP source.

    It has `subject`, the standard fields and `notes`. A field in doubt holds "unsure". With
    `event`, it also has `status`, `status_date` and `years`. `attrs["summary"]` says whom each rule
    removed, how complete each field is, and what could not be read.
    """
    table, summary = extract_and_save(options, always=False)
    frame = as_frame(table)
    frame.attrs["summary"] = summary
    return frame


def extract_and_save(options: Extract, *, always: bool) -> tuple[pa.Table, Summary]:
    """`always` sends the table to standard output if it has no file."""
    settings, path = Settings(), Path(options.output) if options.output else None
    require_csv(path)
    # Opened first, so that a table that cannot be saved stops it before the long read.
    with whole_output(path, private=True) if path or always else nullcontext() as file:
        table, summary = extract_table(options, settings)
        if file:
            write_rows([pa.array([name]) for name in table.column_names], file)
            for batch in filter(len, table.to_batches(_ROWS_AT_A_TIME)):
                write_rows([column.fill_null("") for column in batch.columns], file)
        # The source is not named, since a URL may hold a password.
        as_of = f"as of {options.as_of or 'today'}"
        record_event(settings, "table.extracted", options.event or "patients", as_of, len(table))
    return table, summary
