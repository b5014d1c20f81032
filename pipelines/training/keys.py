"""Asks about the patient's key in a table that has not been read."""

from pipelines.tables import TableSource, WholeTable
from pipelines.training.reading import _ask_about_key
from schemas.definition import Definition


def ask_about_key(definition: Definition, source: TableSource) -> None:
    if definition.group is None and definition.outcome.time:
        _ask_about_key(definition, WholeTable.read_for(definition, source))
