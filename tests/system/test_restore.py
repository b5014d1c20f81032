import json

from benchmarks.testbed.audit import predict
from benchmarks.testbed.commands import corisk
from benchmarks.testbed.patients import records
from benchmarks.testbed.server import serving
from benchmarks.testbed.versions import register, stored_model
from service.access import accounts
from service.store import champions
from service.store.audit import events
from service.store.database import open_database
from service.store.database.tables import metadata

PATIENTS = [records()[0] | {"subject": subject} for subject in ("visit-88", "visit-89")]


def test_removals_are_made_again_and_later_predictions_stay(on_either, tmp_path, monkeypatch):
    monkeypatch.setenv("CORISK_DATABASE_URL", on_either.database_url or "")
    corisk("keys", "add", "ward")
    corisk("users", "invite", "nurse")
    predict(on_either, stored_model(), PATIENTS)
    with open_database(on_either) as database, database.connect() as connection:
        dump = {t: connection.execute(t.select()).mappings().all() for t in metadata.sorted_tables}
    corisk("keys", "revoke", "ward")
    corisk("users", "disable", "nurse")
    corisk("audit", "erase", "--subject", "visit-88")
    file = tmp_path / "removals.json"
    corisk("audit", "removals", "-o", file)
    assert "visit" not in file.read_text()
    with open_database(on_either) as database, database.begin() as connection:
        for table, rows in dump.items():
            connection.execute(table.delete())
            for row in rows:
                connection.execute(table.insert(), row)
    (later,) = predict(on_either, stored_model(), PATIENTS[:1])

    said = corisk("restore", file).err
    assert all(f"again: {each}." in said for each in ("ward", "nurse", 1))
    rows = [json.loads(line) for line in corisk("audit", "export").out.splitlines()]
    assert [rows[0]["subject"], *(row["id"] for row in rows[1:])] == ["visit-89", later["id"]]
    assert corisk("keys", "list", "--json").json["keys"][0]["revoked"]
    assert "nurse" not in corisk("users", "list").out
    assert corisk("restore", file).err.count("again: none") == 3
    assert len(json.loads(corisk("audit", "removals").out)["erasures"]) == 1
    corisk("users", "invite", "nurse")
    assert "disabled again: none" in corisk("restore", file).err


def test_a_withdrawal_and_a_user_newer_than_the_backup_stay_stopped(
    settings, tmp_path, monkeypatch
):
    register(settings, stored_model())
    corisk("backup", tmp_path / "copy")
    with open_database(settings) as database:
        accounts.disable(database, name := accounts.account_of(database, "idp", "7", "Lo (cum)"))
        events.record_once(database, "model.withdrawn", "unaliased", "it has no champion")
    corisk("withdraw", "framingham")
    corisk("audit", "removals", "-o", file := tmp_path / "removals.json")

    monkeypatch.setenv("CORISK_HOME", str(tmp_path / "copy"))
    said = corisk("restore", file).err
    assert f"disabled again: {name}. Models withdrawn again: framingham." in " ".join(said.split())
    with open_database(settings.model_copy(update={"home": tmp_path / "copy"})) as database:
        assert accounts.account_of(database, "idp", "7", "Renamed") is None
        assert champions.withdrawn(database) == {"framingham"}
        assert corisk("promote", "framingham", "1").status == corisk("restore", file).status == 0
        assert not champions.withdrawn(database)


def test_a_backup_says_so_until_its_restore_is_finished(settings, tmp_path, monkeypatch):
    corisk("audit", "removals", "-o", tmp_path / "removals.json")
    (tmp_path / "cut.json").write_text("{")
    for name, step in (("a", tmp_path / "removals.json"), ("b", "--decline")):
        corisk("backup", tmp_path / name)
        assert "is a backup" not in corisk("keys", "list").err
        monkeypatch.setenv("CORISK_HOME", str(tmp_path / name))
        assert corisk("restore").status == corisk("restore", tmp_path / "cut.json").status == 2
        assert "is a backup" in corisk("keys", "list").err
        assert corisk("restore", step).status == 0
        assert "is a backup" not in corisk("keys", "list").err


def test_a_restored_dump_says_so_too(on_postgres, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("CORISK_DATABASE_URL", on_postgres.database_url)
    corisk("keys", "add", "ward")
    assert "is a backup" not in corisk("keys", "list").err
    dump, copy = tmp_path / "dump", postgres.create_database()
    postgres.client("pg_dump", "-Fc", "-f", dump, on_postgres.database_url.rpartition("/")[2])
    postgres.client("pg_restore", "-d", copy.rpartition("/")[2], dump)
    monkeypatch.setenv("CORISK_DATABASE_URL", copy)
    assert "is a backup" in corisk("keys", "list").err
    with serving(on_postgres.model_copy(update={"database_url": copy})) as server:
        assert server.process.events("restore not finished")
    assert corisk("restore", "--decline").status == 0
    assert "is a backup" not in corisk("keys", "list").err
