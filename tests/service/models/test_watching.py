"""The service follows the registry, and refuses what it cannot trust."""

import asyncio
import json
import pickle
import shutil
from dataclasses import replace

import pytest

from schemas.errors import DamagedModelError, NotFoundError
from scoring.storage.registry import Registry
from service.audit import events
from service.database import open_database
from service.models import Models
from tests.support.commands import corisk
from tests.support.versions import new_home, register, stored_model, with_another_unit


@pytest.fixture
def database(settings):
    register(settings, stored_model())
    register(settings, stored_model("cleveland"))
    with open_database(settings) as engine:
        yield engine


@pytest.fixture
def models(settings, database):
    return refreshed(Models(settings, database))


def refreshed(models):
    asyncio.run(models.refresh())
    return models


def served(models):
    return {name: model.version for name, model in refreshed(models).champions.items()}


def move_in_the_ui(settings, version):
    Registry(settings).client.set_registered_model_alias("framingham", "champion", str(version))


def folder_of(settings, stored):
    cards = settings.mlruns_dir.rglob("card.json")
    return next(card.parent for card in cards if card.read_bytes() == stored.card_json)


def test_a_new_version_waits_until_its_alias_moves(settings, models):
    version = register(settings, stored_model(seed=1))
    assert served(models) == {"cleveland": 1, "framingham": 1}
    move_in_the_ui(settings, version)
    assert served(models) == {"cleveland": 1, "framingham": 2}


def _as_pickle(folder):
    shutil.rmtree(folder)
    (folder.parent / "model.pkl").write_bytes(pickle.dumps([1]))


def _edit_card(**changes):
    def edit(folder):
        card = folder / "card.json"
        card.write_text(json.dumps(json.loads(card.read_text()) | changes))

    return edit


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (_as_pickle, "It has no model.onnx"),
        (
            lambda folder: (folder / "model.onnx").write_bytes(b"x"),
            "does not match its card's hash",
        ),
        (lambda folder: (folder / "card.json").write_text("{"), "not JSON"),
        (_edit_card(format_version=2), "newer format"),
        (_edit_card(limits=[]), "not the registered one"),
        (stored_model("cleveland").write, "another dataset"),
    ],
    ids=["pickle", "graph", "card", "format", "edited", "foreign"],
)
def test_a_damaged_version_is_reported_and_the_old_one_stays(
    settings, database, models, damage, reason
):
    stored = stored_model(seed=1)
    move_in_the_ui(settings, register(settings, stored))
    damage(folder_of(settings, stored))
    assert served(models) == served(models) == {"cleveland": 1, "framingham": 1}
    assert reason in models.refusals["framingham"]
    assert [e["action"] for e in events.history(database)].count("model.refused") == 1
    with pytest.raises(DamagedModelError):
        asyncio.run(models.get("framingham", 2))
    assert corisk("promote", "framingham", 2, "--force").status == 2


@pytest.mark.parametrize("tags", [{}, {"sha256": "0" * 64}])
def test_a_model_that_cannot_be_fetched_holds_up_no_other(settings, models, tags):
    client = Registry(settings).client
    client.create_registered_model("another-team")
    client.create_model_version("another-team", "mlflow-artifacts:/1/model", tags=tags)
    client.set_registered_model_alias("another-team", "champion", "1")
    move_in_the_ui(settings, register(settings, stored_model(seed=1)))
    assert served(models) == {"cleveland": 1, "framingham": 2}
    assert list(models.refusals) == ["another-team"]


def test_a_change_of_unit_needs_a_forced_promotion_on_every_replica(settings, database, models):
    move_in_the_ui(settings, register(settings, with_another_unit(stored_model())))
    assert served(models)["framingham"] == 1
    assert "the unit of systolic_bp changes" in models.refusals["framingham"]
    shutil.rmtree(settings.state_dir / "models")
    assert served(Models(settings, database))["framingham"] == 1

    assert corisk("promote", "framingham", 2).status == 2
    assert served(models)["framingham"] == 1
    assert corisk("promote", "framingham", 2, "--force").status == 0
    assert (served(models)["framingham"], models.refusals) == (2, {})


def test_a_restored_registry_that_reuses_a_number_is_noticed(settings, models, tmp_path):
    register(settings, stored_model(seed=1))
    assert asyncio.run(models.get("framingham", 2)).sha256 == stored_model(seed=1).sha256
    other = new_home(tmp_path / "other", stored_model(seed=1), stored_model())
    shutil.copytree(other.mlruns_dir, settings.mlruns_dir, dirs_exist_ok=True)
    assert served(models) == {"framingham": 1}
    assert models.champions["framingham"].sha256 == stored_model(seed=1).sha256
    assert asyncio.run(models.get("framingham", 2)).sha256 == stored_model().sha256


def test_a_model_without_a_champion_is_withdrawn_for_good(settings, database, models):
    Registry(settings).client.delete_registered_model_alias("cleveland", "champion")
    assert served(models) == {"framingham": 1}
    assert list(Models(settings, database).champions) == ["framingham"]
    with pytest.raises(NotFoundError):
        asyncio.run(models.get("cleveland"))


def test_a_tampered_local_copy_is_not_served(settings, database, models):
    stored = stored_model()
    altered = replace(stored, card_json=stored.card_json + b" ")
    altered.write(settings.state_dir / "models" / stored.sha256)
    assert list(Models(settings, database).champions) == ["cleveland"]
