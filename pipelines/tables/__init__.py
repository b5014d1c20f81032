"""Reads patients' tables, as people save them, into the form that models take."""

from pipelines.tables.cohort import Cohort, load_cohort
from pipelines.tables.patients import Patients, read_patients
from pipelines.tables.published import TableUnavailableError

__all__ = ["Cohort", "Patients", "TableUnavailableError", "load_cohort", "read_patients"]
