"""Tuners: classifiers that choose their settings inside `fit`, so that outer folds stay unseen."""

from pipelines.tuning.babysitting import Babysitting
from pipelines.tuning.base import Tuner
from pipelines.tuning.grid import GridSearch
from pipelines.tuning.parzen import OptunaSearch

TUNERS: dict[str, type[Tuner]] = {
    "optuna": OptunaSearch,
    "grid": GridSearch,
    "babysitting": Babysitting,
}
