"""Real model versions, trained once on made-up patients."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from pipelines.evaluation.workers import Workers
from pipelines.request import Request
from pipelines.tables import load_cohort
from pipelines.tracking import start_run
from pipelines.training import fit_version
from schemas.catalogue import load_definition
from schemas.settings import Settings
from scoring.registry import Registry
from tests.support.patients import generate


def cohort_of(table, dataset="framingham"):
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "patients.csv"), index=False)
        return load_cohort(load_definition(dataset, Settings()), Settings(), path)


def stored_model(dataset="framingham", model="additive", seed=0, features=None):
    """`seed` changes the patients too. `features` are all kept."""
    return _stored_model(dataset, model, seed, tuple(features or ()))


@cache
def _stored_model(dataset, model, seed, features):
    request = Request(
        dataset,
        preset="quick",
        parts={"selector": "f-test", "model": model},
        features=features,
        max_features=len(features) or None,
        seed=seed,
        allow_patient_rows=True,
    )
    return fit_version(request, cohort_of(generate(dataset, 400, seed), dataset), Workers()).stored


def register(settings, stored):
    registry = Registry(settings)
    with start_run(registry, settings, stored.card.definition.name, "test") as run:
        return registry.register(stored, run.id)[0]
