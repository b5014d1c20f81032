"""Real model versions, trained once on made-up patients."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from pipelines.evaluation.workers import Workers
from pipelines.request import TrainingOptions
from pipelines.tables import load_cohort
from pipelines.tracking import start_run
from pipelines.training import fit_version
from schemas.card import Card
from schemas.catalogue import load_definition
from schemas.definition import Definition
from scoring.inference.scorer import Scorer
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from scoring.storage.stored import StoredModel
from tests.support.patients import generate

MARKUP = "<img src=x onerror=alert(1)>[a](http://b)"
_OFFICE = "sex", "age", "current_smoker", "hypertension", "diabetes", "total_cholesterol"
USUAL_FEATURES = {
    "framingham": (*_OFFICE, "systolic_bp", "education"),
    "framingham-office": (*_OFFICE, "systolic_bp", "bmi"),
}


def new_home(folder, *versions):
    """Creating an MLflow store takes seconds, so each home gets a copy of one."""
    shutil.copytree(_empty_home().name, folder, dirs_exist_ok=True)
    settings = Settings(home=folder)
    for stored in versions:
        register(settings, stored)
    return settings


@cache
def _empty_home():
    folder = TemporaryDirectory()
    assert Registry(Settings(home=folder.name)).client
    return folder


def cohort_of(table, dataset="framingham"):
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "patients.csv"), index=False)
        return load_cohort(load_definition(dataset, Settings().datasets_dir), Settings(), path)


def stored_model(dataset="framingham", model="additive", seed=0, features=None):
    """`seed` changes the patients too. `features` are all kept."""
    return _stored_model(dataset, model, seed, tuple(features or USUAL_FEATURES.get(dataset, ())))


@cache
def _stored_model(dataset, model, seed, features):
    request = TrainingOptions(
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


def redefined(stored, fields=None, **parts):
    """The same graph under an edited definition. `fields` holds the changes to each field."""
    definition = stored.card.definition
    edited = {
        name: field.model_dump() | (fields or {}).get(name, {})
        for name, field in definition.fields.items()
    }
    changed = Definition.model_validate(definition.model_dump() | parts | {"fields": edited})
    card = stored.card.model_copy(update={"definition": changed})
    return StoredModel.of(stored.graph, card, stored.report)


def with_another_unit(stored):
    return redefined(stored, {"systolic_bp": {"unit": "kPa", "other_units": {}, "chart": None}})


def probability(stored, record):
    scorer = _scorer(stored.graph, stored.card_json)
    return scorer.score(np.array([scorer.schema.check(record).inputs]), explain=False)[0][0]


@cache
def _scorer(graph, card_json):
    return Scorer(StoredModel.of(graph, Card.model_validate_json(card_json)))
