"""The service follows the registry, and refuses what it cannot trust."""

import asyncio
import errno
import json
import pickle
import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

import corisk as api
from benchmarks.testbed.commands import corisk
from benchmarks.testbed.patients import generate
from benchmarks.testbed.versions import (
    new_home,
    redefined,
    register,
    stored_model,
    with_another_unit,
)
from corisk.api.registry import Withdrawal
from schemas.card import FORMAT_VERSION
from schemas.errors import DamagedModelError, NotFoundError, UnavailableError
from scoring.storage.changes import RegistryEditor
from scoring.storage.registry import Registry
from service.models import Models
from service.models.loaded import load
from service.store import champions
from service.store.audit import events
from service.store.database import open_database


@pytest.fixture
def database(settings):
    register(settings, stored_model())
    register(settings, stored_model("cleveland"))
    with open_database(settings) as engine:
        yield engine


@pytest.fixture
def models(settings, database):
    started = refreshed(Models(settings, database))
    yield started
    started.close()


def refreshed(models):
    asyncio.run(models.refresh())
    return models


def served(models):
    return {name: model.version for name, model in refreshed(models).champions.items()}


def from_the_cache(settings, database):
    """What a replica serves if it starts while MLflow is away."""
    away = settings.mlruns_dir.rename(settings.home / "away")
    restarted = Models(settings, database)
    with suppress(UnavailableError):
        refreshed(restarted)
    away.rename(settings.mlruns_dir)
    restarted.close()
    return list(restarted.champions)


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
        (_edit_card(format_version=FORMAT_VERSION + 1), "newer format"),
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


def test_a_cached_version_is_pinned_without_asking_the_registry(
    settings, database, models, monkeypatch
):
    register(settings, stored_model(seed=1))
    assert asyncio.run(models.get("framingham", 2))
    restarted = refreshed(Models(settings, database))
    monkeypatch.setattr(Registry, "entries", lambda _: pytest.fail("it may hang"))
    assert asyncio.run(restarted.get("framingham", 2)).sha256 == stored_model(seed=1).sha256
    restarted.close()


def test_a_model_without_a_champion_is_withdrawn_for_good(settings, database, models):
    Registry(settings).client.delete_registered_model_alias("cleveland", "champion")
    assert served(models) == {"framingham": 1}
    assert from_the_cache(settings, database) == ["framingham"]
    with pytest.raises(NotFoundError):
        asyncio.run(models.get("cleveland"))


def test_a_tampered_local_copy_is_not_served(settings, database, models):
    stored = stored_model()
    altered = replace(stored, card_json=stored.card_json + b" ")
    altered.write(settings.state_dir / "models" / stored.sha256)
    assert from_the_cache(settings, database) == ["cleveland"]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: with_another_unit(stored_model()), "the unit of systolic_bp changes"),
        (lambda: stored_model(features=["age", "glucose"]), "it also needs glucose"),
    ],
)
def test_a_move_in_the_ui_gets_the_checks_of_promote_everywhere(
    settings, models, tmp_path, make, reason
):
    move_in_the_ui(settings, register(settings, make()))
    generate(rows=5).to_csv(table := tmp_path / "patients.csv", index=False)
    assert served(models)["framingham"] == 1
    assert reason in models.refusals["framingham"]
    assert "`corisk promote framingham 2`" in models.refusals["framingham"]
    assert "with framingham version 1" in corisk("score", "framingham", table).err
    listed = corisk("models", "--json").json["versions"]
    assert [each["in_service"] for each in listed if each["model"] == "framingham"] == [True, False]

    Registry(settings).client.set_model_version_tag("framingham", "2", "force", "true")
    assert (served(models)["framingham"], models.refusals) == (2, {})
    assert Registry(settings).in_service("framingham") == 2


def test_a_rollback_returns_to_what_really_served(settings, models):
    for seed in (1, 0):
        move_in_the_ui(settings, version := register(settings, stored_model(seed=seed)))
        assert served(models)["framingham"] == version
    for earlier in (2, 1):
        assert corisk("rollback", "framingham").status == 0
        assert served(models)["framingham"] == earlier


def test_no_step_of_a_forced_promotion_looks_like_a_move_in_the_ui(settings, models, monkeypatch):
    register(settings, with_another_unit(stored_model()))
    registry, seen = RegistryEditor(settings), []
    for step in ("set_registered_model_tag", "set_registered_model_alias"):

        def then_look(*arguments, write=getattr(registry.client, step)):  # noqa: B008
            write(*arguments)
            seen.append((served(models)["framingham"], models.refusals))

        monkeypatch.setattr(registry.client, step, then_look)
    with open_database(settings) as database, champions.turn(database, 0):
        registry.promote("framingham", 2)
    assert seen == [(1, {}), (2, {}), (2, {})]
    assert registry.entry("framingham").champion_history == [1, 2]


def test_a_change_of_champion_is_served_from_memory_when_the_disk_is_full(
    settings, database, models, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("service.models.cache.write_private", full)
    corisk("promote", "framingham", register(settings, stored_model(seed=1)))
    assert (served(models)["framingham"], models.refusals) == (2, {})
    assert "framingham" not in from_the_cache(settings, database)  # and never the old version
    corisk("rollback", "framingham")
    assert served(models)["framingham"] == 1


@pytest.mark.parametrize("recreated", [False, True])
def test_a_missing_registry_withdraws_nothing(settings, database, models, tmp_path, recreated):
    shutil.move(settings.mlruns_dir, tmp_path / "unmounted")
    if recreated:
        new_home(settings.home)
    for _ in range(2):
        restarted = Models(settings, database)
        with pytest.raises(UnavailableError, match="The registry is missing or new"):
            refreshed(restarted)
        assert list(restarted.champions) == ["cleveland", "framingham"]
    assert settings.mlruns_dir.exists() == recreated


def test_deleting_the_last_model_stops_it(settings, database, models):
    stopped = Models(settings, database)
    for name in ("cleveland", "framingham"):
        Registry(settings).client.delete_registered_model(name)
    assert served(models) == served(stopped) == {}
    assert from_the_cache(settings, database) == []


def test_a_restart_answers_with_nothing_outdated_while_it_loads(
    settings, database, models, monkeypatch
):
    corisk("promote", "framingham", register(settings, stored_model(seed=1)))
    Registry(settings).client.delete_registered_model_alias("cleveland", "champion")
    for name in ("a", "b"):
        register(settings, redefined(stored_model(), name=name))
    restarted, seen = Models(settings, database), []
    assert not restarted.champions

    def look_and_load(*arguments):
        seen.append({name: each.version for name, each in restarted.champions.items()})
        if len(seen) == 2:  # a change that is made meanwhile goes ahead of the rest
            RegistryEditor(settings).rollback("framingham")
        return load(*arguments)

    monkeypatch.setattr("service.models.watcher.load", look_and_load)
    monkeypatch.setattr("service.models.served.LOADING_SECONDS", 0)
    assert served(restarted) == {"a": 1, "b": 1, "framingham": 1}
    assert seen == [{}, {"framingham": 2}, {"a": 1, "framingham": 2}, {"a": 1, "framingham": 1}]


def test_a_withdrawal_holds_without_mlflow_until_a_promotion(settings, database, models, tmp_path):
    register(settings, stored_model(seed=1))
    assert asyncio.run(models.get("framingham", 2))
    away = settings.mlruns_dir.rename(tmp_path / "away")
    assert "may still show its champion alias" in corisk("withdraw", "framingham").err
    away.rename(settings.mlruns_dir)
    assert from_the_cache(settings, database) == ["cleveland"]
    asyncio.run(models.refresh_withdrawals())
    for version in (None, 1, 2):
        with pytest.raises(NotFoundError, match="withdrawn"):
            asyncio.run(models.get("framingham", version))
        with pytest.raises(NotFoundError, match="withdrawn"):
            api.load("framingham", version)
    move_in_the_ui(settings, 2)
    assert served(models) == {"cleveland": 1}
    assert "is withdrawn" in models.refusals["framingham"]
    generate(rows=5).to_csv(table := tmp_path / "patients.csv", index=False)
    for command in (["score", table], ["score", table, "--version", 1], ["rollback"]):
        assert "is withdrawn" in corisk(command[0], "framingham", *command[1:]).err
    assert api.models().query("in_service").model.tolist() == ["cleveland"]

    assert api.withdraw("framingham") == Withdrawal("framingham", is_new=False, notes=[])
    assert "champion" not in Registry(settings).aliases()["framingham"]
    assert corisk("promote", "framingham", 2).status == 0
    asyncio.run(models.refresh_withdrawals())
    assert list(models.champions) == ["cleveland"]
    assert served(models) == {"cleveland": 1, "framingham": 2}
    assert [e["action"] for e in events.history(database)].count("model.withdrawn") == 1
    assert "There is no model" in corisk("withdraw", "framinham").err


@pytest.mark.usefixtures("models")
def test_a_replica_that_missed_a_withdrawal_does_not_bring_its_version_back(settings, database):
    register(settings, stored_model(seed=1))
    assert corisk("withdraw", "framingham").status == corisk("promote", "framingham", 2).status == 0
    assert from_the_cache(settings, database) == ["cleveland"]
    refreshed(Models(settings, database)).close()
    assert from_the_cache(settings, database) == ["cleveland", "framingham"]


def test_the_version_behind_a_result_opens_after_it_is_withdrawn(settings, models):
    Registry(settings).client.delete_registered_model("cleveland")
    assert served(models) == {"framingham": 1}
    sha256 = stored_model("cleveland").sha256
    assert asyncio.run(models.that_answered("cleveland", 1, sha256)).sha256 == sha256
    with pytest.raises(NotFoundError):
        asyncio.run(models.that_answered("framingham", 1, "0" * 64))


def test_no_model_is_said_to_be_absent_before_the_registry_has_been_read(settings, database):
    starting = Models(settings, database)
    with pytest.raises(UnavailableError, match="still loading"):
        asyncio.run(starting.get("framingham"))
    with pytest.raises(NotFoundError):
        asyncio.run(refreshed(starting).get("another"))
    starting.close()


def test_a_promotion_seen_half_done_is_not_recorded_and_needs_no_mlflow(settings, database):
    register(settings, stored_model(seed=1))
    move_in_the_ui(settings, 2)
    reader = Registry(settings)
    half_done = reader.entry("framingham")
    RegistryEditor(settings).promote("framingham", 2)
    reader.record(half_done, 2)
    assert reader.entry("framingham").champion_history == [1, 2]
    assert "client" not in vars(reader)
