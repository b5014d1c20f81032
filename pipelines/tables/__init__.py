"""Reads patients' tables, as people save them, into the form that models take."""

from pipelines.tables.batches import open_checked
from pipelines.tables.loading import load_cohort
from pipelines.tables.patients import CheckedRows, read_patients
from pipelines.tables.published import TableUnavailableError
from pipelines.tables.source import TableData, TableSource
from pipelines.tables.whole import WholeTable

__all__ = [
    "CheckedRows",
    "TableData",
    "TableSource",
    "TableUnavailableError",
    "WholeTable",
    "load_cohort",
    "open_checked",
    "read_patients",
]
