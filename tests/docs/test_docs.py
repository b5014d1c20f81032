"""The README and the docs, followed as a reader would."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pytest
import typer

from benchmarks.testbed.machine import lacking
from benchmarks.testbed.pathways import compiled
from benchmarks.testbed.patients import generate
from benchmarks.testbed.server import LONG_LIVED_POLL, environment_of, serving
from benchmarks.testbed.versions import new_home, stored_model
from corisk.cli.app import application
from docs import generate as reference
from pipelines.graphs.equations import load_equation
from schemas.catalogue import load_definition
from schemas.chart import ChartSource
from schemas.definition import Definition, OutcomeDefinition, Population
from schemas.equation import GUIDELINE_EQUATIONS
from schemas.fields import ClinicalField
from schemas.standard import standard_fields
from service.settings import ServiceSettings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INDEX = ROOT / "docs" / "README.md"
CONTRIBUTING = ROOT / "docs" / "contributing.md"
WALKED = [page for page in PAGES if page != CONTRIBUTING]
# A reader sees an error, and takes a moment between commands.
SHELL = """set -e
curl() { command curl --silent --show-error --fail-with-body --retry 5 --retry-all-errors "$@"; }
"""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def each_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=name_of)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    versions = stored_model(), stored_model(seed=1), stored_model("framingham-office")
    versions += tuple(map(load_equation, GUIDELINE_EQUATIONS))
    versions += (compiled("esc-lipids").stored,)
    home = new_home(tmp_path_factory.mktemp("reader"), *versions)
    with serving(home, poll_seconds=LONG_LIVED_POLL) as started:
        yield started


def follow(server, *command):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment, home = environment_of(server.settings) | path, server.settings.home
    run = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def script_of(page):
    """The page's shell and Python blocks, in order. Neighbouring Python blocks share a process."""
    found = re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    script = ""
    for language, run in groupby(found, itemgetter(0)):
        text = "".join(block for _, block in run)
        script += text if language == "sh" else f"python - <<'PYTHON'\n{text}PYTHON\n"
    return script


@pytest.mark.parametrize("page", [*filter(script_of, WALKED)], ids=name_of)
def test_the_examples_run(server, page):
    shutil.which("curl") or lacking("curl")
    script = script_of(page).replace("http://127.0.0.1:8000", server.url)
    follow(server, "bash", "-c", SHELL + script)


def test_the_new_parts_of_the_contributing_page_can_be_trained(server):
    generate().to_csv(server.settings.home / "patients.csv", index=False)
    new_parts = "train framingham-office --data patients.csv --preset quick --time-budget 1"
    new_parts += " --selector median-gap --model deep-forest"
    script = "".join(blocks(CONTRIBUTING, "python"))
    script += f"from corisk.cli.app import main; main({new_parts.split()})"
    assert "median-gap / deep-forest" in follow(server, sys.executable, "-c", script)


def test_the_definition_and_chart_examples_are_valid(settings):
    page = ROOT / "docs" / "datasets.md"
    settings.datasets_dir.mkdir()
    (settings.datasets_dir / "example.toml").write_text(blocks(page, "toml")[0])
    assert list(load_definition("example", settings.datasets_dir).fields) == [
        "age",
        "sex",
        "cholesterol",
    ]
    charts = re.findall(r"`(chart = \{.*\})`", page.read_text())
    kinds = {ChartSource.model_validate(tomllib.loads(chart)["chart"]).kind for chart in charts}
    assert kinds == {"measurement", "answer", "diagnosis"}


@each_with("console")
def test_commands_too_long_to_run_still_parse(page):
    pattern = r"^(?:docker compose exec service )?corisk (.*)"
    lines = "".join(blocks(page, "console")).replace("\\\n", " ")
    for line in re.findall(pattern, lines, re.MULTILINE):
        command, words = typer.main.get_command(application()), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("corisk", words).args == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.is_file()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_every_key_of_a_definition_and_every_standard_field_is_described():
    page = (ROOT / "docs" / "datasets.md").read_text()
    parts = Definition, OutcomeDefinition, Population, ClinicalField
    keys = {key for part in parts for key in part.model_fields} - {"name"}
    assert {
        key for key in keys if not re.search(rf"[`.\[]{key}[`.\] ]|^{key}[ .]", page, re.M)
    } == set()
    assert {name for name in standard_fields() if f"`{name}`" not in page} == set()


def test_the_generated_pages_are_current():
    for page, text in reference.pages().items():
        assert page.read_text(encoding="utf-8") == text, "Run `make docs`."


def test_every_setting_and_page_is_listed():
    operations = (ROOT / "docs" / "operations.md").read_text()
    for name, field in ServiceSettings.model_fields.items():
        assert f"`{field.validation_alias or f'CORISK_{name.upper()}'}`" in operations
    listed = {INDEX.parent / file for file in re.findall(r"\]\(([^)#]+)", INDEX.read_text())}
    assert set(PAGES[1:]) - listed == {INDEX}
