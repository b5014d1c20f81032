"""Gives each dataset a first champion."""

from corisk.console import remark
from schemas.catalogue import definition_paths
from schemas.errors import UnavailableError, UserError
from scoring.storage.registry import CHAMPION, Registry
from scoring.storage.settings import Settings


def train_what_is_missing(settings: Settings) -> None:
    """A dataset that cannot be trained is skipped, with one line that says why."""
    entries = Registry(settings).entries()
    for name in definition_paths(settings.datasets_dir):
        entry = entries.get(name)
        if entry is None or not entry.has_had_a_champion:
            try:
                _train(name, settings)
            except UnavailableError:
                raise
            except UserError as error:
                remark(f"Skipped {name}. {error}")
        elif CHAMPION not in entry.aliases:
            remark(f"Skipped {name}, which was withdrawn. `corisk promote` serves it again.")


def _train(name: str, settings: Settings) -> None:
    # The training libraries take seconds to import, and most starts have nothing to train.
    from pipelines.tables import load_cohort
    from schemas.catalogue import load_definition

    cohort = load_cohort(load_definition(name, settings.datasets_dir), settings)

    from corisk.training import headline, train_cohort
    from pipelines.request import TrainingOptions

    remark(headline(name, train_cohort(TrainingOptions(name, preset="quick"), cohort, settings)))
