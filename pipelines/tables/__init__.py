"""Reads patients' tables, as people save them, into the form that models take."""

from pipelines.tables.batches import CheckedTable
from pipelines.tables.loading import load_cohort
from pipelines.tables.published import TableUnavailableError
from pipelines.tables.source import TableData, TableSource
from pipelines.tables.whole import WholeTable

__all__ = [
    "CheckedTable",
    "TableData",
    "TableSource",
    "TableUnavailableError",
    "WholeTable",
    "load_cohort",
]
