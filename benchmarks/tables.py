"""The public tables, for benchmarks."""

from corisk.console import remark
from pipelines.tables import load_cohort
from schemas.catalogue import load_definition
from schemas.errors import UserError
from scoring.storage.settings import Settings

DATASETS = ("framingham", "z-alizadeh-sani", "cleveland")


def cohorts(*names):
    """The tables that can be had."""
    settings, found = Settings(), {}
    for name in names:
        try:
            found[name] = load_cohort(load_definition(name, settings.datasets_dir), settings)
        except UserError as error:
            remark(f"Skipped {name}: {error}")
    return found


def readable(cohort):
    """Every field under its name, with labels for categories, in the file's order."""
    table = cohort.X.reset_index(drop=True)
    for name, field in cohort.definition.fields.items():
        if field.type == "category":
            table[name] = list(field.values_of(table[name]))
    return table
