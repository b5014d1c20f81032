"""Reads tables as validation does."""

from pipelines.tables import WholeTable
from pipelines.tables.patients import read_patients


def checked_rows(schema, source):
    return read_patients(schema, WholeTable.read_for(schema.definition, source))
