import subprocess
import sys

import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.patients import generate


def test_help_imports_no_heavy_library():
    script = "import sys, corisk.cli.app; corisk.cli.app.application(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "typer" in loaded
    assert loaded.isdisjoint({"numpy", "pydantic", "mlflow", "sqlalchemy", "fastapi"})


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("train absent", "corisk init"),
        ("train framingham --preset fast", "quick"),
        ("train framingham --selector eagle", "bald-eagle"),
        ("train framingham --features sysbp,agee", "'age'"),
        ("train framingham --threshold 15", "between 0 and 1"),
        ("train framingham --data absent.csv", "check the path"),
        ("score framingham absent.csv", "corisk train"),
        ("promote framingham 1", "corisk models"),
        ("rollback framingham", "corisk models"),
        ("monitor framingham", "corisk train"),
        ("reproduce absent", "bald-eagle"),
        ("keys revoke absent", "corisk keys list"),
        ("users disable absent", "corisk users list"),
        ("keys add w\udce9rd", "not UTF-8"),
        ("audit export --version 1", "--model"),
        ("audit erase --subject visit-1 --caller=", "leave it out"),
    ],
)
def test_a_mistake_is_one_line_with_its_remedy(settings, command, remedy):
    result = corisk(*command.split())
    assert (result.status, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert remedy in result.err


@pytest.mark.parametrize(
    ("name", "value"), [("CORISK_RATE_LIMIT", "fast"), ("CORISK_CDS_ISSUERS", "{")]
)
def test_a_bad_setting_is_a_sentence(settings, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = corisk("up")
    assert result.status == 2
    assert name.removeprefix("CORISK_") in result.err.upper()


def test_a_command_can_follow_the_end_of_the_options(settings):
    assert corisk("--", "keys", "add", "ward").out


def test_python_needs_no_typer():
    script = "import sys, corisk; corisk.load; print(*sys.modules)"
    assert "typer" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_no_summary_of_a_command_is_cut_short():
    assert "...\n" not in corisk("--help").out.partition("Commands:")[2]


def test_a_name_that_only_looks_like_a_home_folder_is_a_name(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate(rows=200).to_csv(tmp_path / "~draft.csv", index=False)
    assert corisk("init", "own", "--data", "~draft.csv", "--target", "TenYearCHD").status == 0
