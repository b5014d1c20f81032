"""What each released format stored must keep opening, and keep giving the same answers.

A folder here is never edited. A release that changes a format adds a folder of its own.
"""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from schemas.catalogue import load_definition
from scoring.inference.scorer import Scorer
from scoring.storage.settings import Settings
from scoring.storage.stored import StoredModel
from service import audit
from service.access import accounts, keys
from service.access.callers import Caller
from service.access.digests import digest_of
from service.audit import events
from service.database import open_database
from service.models import LoadedModel
from service.monitoring import Lineup, Period, monitor

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def home(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "home"))


@pytest.fixture
def expected(home):
    return json.loads((home / "expected.json").read_text())


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.parametrize("model", ["additive", "tree"])
def test_a_version_gives_the_answers_it_gave(home, expected, model):
    scorer = Scorer(StoredModel.read(home / model))
    inputs = np.array([scorer.schema.check(record).inputs for record in expected["records"]])
    for now, then in zip(scorer.assess(inputs), expected[model], strict=True):
        assert now.probability == pytest.approx(then["probability"], abs=1e-9)
        assert now.interval == pytest.approx(then["interval"], abs=1e-9)
        assert (now.prediction, now.imputed) == (then["prediction"], then["imputed"])
        parts = {p["feature"]: p["contribution"] for p in then["explanation"]["contributions"]}
        assert {p.feature: p.contribution for p in now.contributions} == pytest.approx(
            parts, abs=1e-6
        )


def test_a_drafted_definition_means_what_it_meant(home):
    definition = load_definition("clinic", Settings(home=home).datasets_dir)
    trained_with = StoredModel.read(home / "additive").card.definition
    assert (definition.fields, definition.outcome) == (trained_with.fields, trained_with.outcome)


def test_the_database_opens_whole(home, expected):
    url = f"sqlite:///{home}/corisk.db"
    with open_database(Settings(home=home, database_url=url)) as database:
        stored = msgspec.to_builtins(list(audit.search(database)))
        assert [now | then for now, then in zip(stored, expected["trail"], strict=True)] == stored
        assert events.history(database) == [{"count": None} | then for then in expected["events"]]
        assert keys.callers(database) == {digest_of(expected["key"]): Caller("key", "ward")}
        assert accounts.sign_in(database, "ward", expected["password"])
        model = LoadedModel(1, StoredModel.read(home / "additive"))
        assert (
            monitor(database, Lineup(model, 1, lambda _: model.card), Period()).outcomes.known == 2
        )
