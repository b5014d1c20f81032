"""Real model versions, trained once on made-up patients."""

import shutil
from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.testbed.patients import generate
from pipelines.cohort import Cohort
from pipelines.evidence.report import render_report
from pipelines.tables import TableSource, load_cohort
from pipelines.training.fitting import fit_version
from pipelines.training.options import TrainingOptions
from pipelines.training.search.workers import Workers
from pipelines.training.tracking import start_run
from schemas.card import Card
from schemas.catalogue import load_definition
from schemas.definition import Definition
from scoring.inference.scorer import Scorer
from scoring.statistics.outcome import BinaryOutcome, Outcome
from scoring.storage.changes import RegistryEditor
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings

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
    definition = load_definition(dataset, Settings().datasets_dir)
    return load_cohort(definition, Settings(), TableSource(table))


def plain_cohort(X, y, patient=None, **parts):
    """A cohort of numbers only, of which at most five are selected. `y` may be an `Outcome`."""
    definition = Definition(
        name="plain",
        title="Plain",
        max_features=5,
        outcome={"label": "An event"},
        fields={name: {"type": "number", "label": name} for name in X},
    )
    rows, outcome = np.arange(len(X)), y if isinstance(y, Outcome) else BinaryOutcome(y)
    return Cohort(definition, X, outcome, rows if patient is None else patient, rows, "", **parts)


def fitted(cohort, workers=None, **options):
    """A quick training that touches no registry."""
    options = TrainingOptions(preset="quick", **options)
    cohort = replace(cohort, definition=options.applied_to(cohort.definition))
    return fit_version(options, cohort, workers or Workers())


def stored_model(dataset="framingham", model="additive", seed=0, features=None):
    """`seed` changes the patients too. `features` are all kept."""
    return _stored_model(dataset, model, seed, tuple(features or USUAL_FEATURES.get(dataset, ())))


@cache
def _stored_model(dataset, model, seed, features):
    stored = fitted(
        cohort_of(generate(dataset, 400, seed), dataset),
        parts={"selector": "f-test", "model": model},
        features=features,
        max_features=len(features) or None,
        seed=seed,
        allow_patient_rows=True,
    ).stored
    return replace(stored, report=render_report(stored, None))


def register(settings, stored):
    registry = RegistryEditor(settings)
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
