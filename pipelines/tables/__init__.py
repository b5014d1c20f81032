"""Reads patients' tables, as people save them, into the form that models take."""

from pipelines.tables.cohort import load_cohort
from pipelines.tables.patients import CheckedRows, read_patients
from pipelines.tables.published import TableUnavailableError

__all__ = ["CheckedRows", "TableUnavailableError", "load_cohort", "read_patients"]
