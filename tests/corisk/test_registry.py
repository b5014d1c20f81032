import shutil

import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.patients import generate
from benchmarks.testbed.versions import redefined, register, stored_model, with_another_unit
from corisk.api.registry import carry_out, plan
from pipelines.training.tracking import start_run
from schemas.errors import UnavailableError, UserError
from scoring.storage.changes import RegistryEditor
from scoring.storage.registry import Registry


def champion():
    versions = corisk("models", "--json").json["versions"]
    return next(each["version"] for each in versions if "champion" in each["aliases"])


def test_rollbacks_retrace_promotions_and_all_are_recorded(settings):
    for seed in (0, 1, 0):
        register(settings, stored_model(seed=seed))
    shown = corisk("promote", "framingham", 2).out
    for seed in (0, 1):
        assert str(stored_model(seed=seed).card.evidence.metrics["auroc"]) in shown
    Registry(settings).client.set_registered_model_alias("framingham", "champion", "3")
    assert [(corisk("rollback", "framingham").status, champion()) for _ in range(3)] == [
        (0, 2),
        (0, 1),
        (2, 1),
    ]
    actions = [event["action"] for event in corisk("audit", "events", "--json").json["events"]]
    assert actions == ["model.promoted", "model.rolled_back", "model.rolled_back"]
    assert corisk("promote", "framingham", 9).status == 2


def test_a_promotion_that_would_break_callers_needs_force(settings):
    first = stored_model()
    register(settings, first)
    swapped = {"sex": {"categories": {"female": [1], "male": [0]}}}
    outcome = first.card.definition.outcome.model_dump()
    population = first.card.definition.population.model_dump()
    sex = {"sex": first.card.example["sex"]}
    breaking = {
        "it also needs glucose": stored_model(features=["age", "glucose"]),
        "the unit of systolic_bp changes": with_another_unit(first),
        "the codes of sex change": redefined(first, swapped),
        "the outcome changes": redefined(first, outcome=outcome | {"horizon_years": 5}),
        "because the outcome changes": redefined(first, outcome=outcome | {"columns": ["Death"]}),
        "no longer accepted as sysBP": redefined(first, {"systolic_bp": {"columns": []}}),
        "narrows the range of bmi": redefined(first, {"bmi": {"range": [20, 40]}}),
        "only one value of sex": redefined(first, population=population | {"only": sex}),
    }
    for reason, stored in breaking.items():
        refused = corisk("promote", "framingham", register(settings, stored))
        assert (refused.status, champion()) == (2, 1)
        assert reason in refused.err
    assert corisk("promote", "framingham", 3, "--force", "--json").json["previous"] == 1
    assert corisk("rollback", "framingham").status == 2


def test_a_version_that_services_refused_is_no_earlier_champion(settings):
    for stored in (stored_model(), with_another_unit(stored_model()), stored_model(seed=1)):
        register(settings, stored)
    Registry(settings).client.set_registered_model_alias("framingham", "champion", "2")
    assert corisk("monitor", "framingham", "--json").json["version"] == 1
    assert corisk("promote", "framingham", 3, "--json").json["previous"] == 1
    assert (corisk("rollback", "framingham").status, champion()) == (0, 1)


def test_a_withdrawn_model_does_not_come_back_unasked(settings, monkeypatch):
    register(settings, stored_model())
    Registry(settings).client.delete_registered_model_alias("framingham", "champion")
    monkeypatch.setenv("CORISK_DATA_DIR", str(settings.home))
    assert "Skipped framingham, which was withdrawn" in corisk("bootstrap").err
    register(settings, stored_model(seed=1))
    assert Registry(settings).aliases()["framingham"] == {"challenger": 2}


def test_a_moved_home_reads_and_writes_in_its_new_place(settings, tmp_path, monkeypatch):
    register(settings, stored_model())
    moved = settings.model_copy(update={"home": tmp_path / "élsewhere 100%"})
    shutil.move(settings.home, moved.home)
    monkeypatch.setenv("CORISK_HOME", str(moved.home))
    store = moved.mlruns_dir / "mlflow.db"
    before = store.read_bytes()
    assert Registry(moved).fetch("framingham", 1) == stored_model()
    assert store.read_bytes() == before
    assert corisk("promote", "framingham", register(moved, stored_model(seed=1))).status == 0
    assert Registry(moved).fetch("framingham", 1) == stored_model()
    assert not settings.home.exists()


def test_a_report_gets_its_version_s_number_even_after_a_deletion(settings):
    registry = RegistryEditor(settings)
    for expected in (1, 2, 3):
        with start_run(registry, settings, "framingham", "test") as run:
            version, _ = registry.register(stored_model(), run.id, lambda n: b"version %d" % n)
        assert registry.fetch("framingham", version).report == b"version %d" % expected
        if version == 2:
            registry.client.delete_model_version("framingham", "2")


@pytest.fixture
def registry(settings):
    """Version 1 is in service, and version 2 takes another unit."""
    for stored in (stored_model(), with_another_unit(stored_model())):
        register(settings, stored)
    return RegistryEditor(settings)


def test_a_change_that_was_overtaken_is_not_made(registry):
    for version in (2, 1):
        registry.promote("framingham", version)
    first, second = plan("framingham", None), plan("framingham", None)
    carry_out(first, force=True)
    with pytest.raises(UserError, match="changed the champion of framingham meanwhile"):
        carry_out(second, force=True)
    assert registry.in_service("framingham") == 2


def test_writers_take_turns(settings, registry, monkeypatch):
    monkeypatch.setattr("scoring.storage.updates.LOCK_WAIT_SECONDS", 0)
    with registry.changing(), pytest.raises(UnavailableError, match="Another process"):
        RegistryEditor(settings).promote("framingham", 2)
    assert registry.in_service("framingham") == 1


@pytest.mark.parametrize("alias", [1, 3])
def test_the_alias_counts_where_an_earlier_release_was_cut_short(settings, registry, alias):
    register(settings, stored_model(seed=1))
    registry.client.set_registered_model_tag("framingham", "champions", "1 3 leaving:1")
    registry.client.set_registered_model_alias("framingham", "champion", str(alias))
    assert registry.in_service("framingham") == alias


def test_deleting_the_old_version_lets_no_change_through_in_silence(registry):
    registry.client.set_registered_model_alias("framingham", "champion", "2")
    registry.client.delete_model_version("framingham", "1")
    with pytest.raises(UserError, match="cannot be compared with version 1"):
        registry.in_service("framingham")
    assert "units and codes were not compared" in corisk("promote", "framingham", 2).err
    assert registry.in_service("framingham") == 2


def test_a_reader_that_may_not_write_follows_a_move_in_the_ui(settings, registry, monkeypatch):
    def denied(*_):
        raise PermissionError

    registry.client.set_model_version_tag("framingham", "2", "force", "true")
    registry.client.set_registered_model_alias("framingham", "champion", "2")
    monkeypatch.setattr("scoring.mlflow_store.FileLock", denied)
    assert Registry(settings).in_service("framingham") == 2


def test_bootstrap_leaves_the_reading_of_a_table_to_train(settings, monkeypatch):
    (settings.home / "own.csv").write_text(generate(rows=200).to_csv(index=False))
    corisk("init", "own", "--data", settings.home / "own.csv", "--target", "TenYearCHD")
    monkeypatch.setattr("corisk.admin.bootstrap.GUIDELINE_EQUATIONS", ())
    monkeypatch.setattr("corisk.api.training.train", lambda name, **_: f"Trained {name}.")
    monkeypatch.setattr("pipelines.tables.TableSource.open", None)
    monkeypatch.setenv("CORISK_DATA_DIR", str(settings.home))
    said = corisk("bootstrap").err
    assert ("Trained own." in said, "Trained cleveland." in said) == (True, False)
