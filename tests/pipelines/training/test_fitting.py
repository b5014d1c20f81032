import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.testbed.machine import eventually
from benchmarks.testbed.patients import generate
from benchmarks.testbed.versions import cohort_of, fitted
from pipelines.candidate import Candidate
from pipelines.models import MODELS
from pipelines.selectors import SELECTORS
from pipelines.tables import load_cohort
from pipelines.training.options import TrainingOptions
from pipelines.training.presets import PRESETS
from pipelines.training.search.workers import start_workers
from schemas.catalogue import load_definition
from scoring.inference.scorer import Scorer
from scoring.storage.settings import Settings


def largest_shift_from_nulling(cohort):
    scorer = Scorer(fitted(cohort, parts={"model": "additive"}).stored)
    inputs = cohort.X[scorer.features].to_numpy()
    nulled = [np.where(column, np.nan, inputs) for column in np.eye(inputs.shape[1], dtype=bool)]
    usual, *others = (scorer.score(X).probability.mean() for X in (inputs, *nulled))
    return np.abs(np.array(others) - usual).max()


def test_nulling_an_input_leaves_the_mean_risk_alone():
    assert largest_shift_from_nulling(cohort_of(generate())) < 0.03


@pytest.mark.parametrize("name", ["framingham", "z-alizadeh-sani", "cleveland"])
def test_nulling_an_input_leaves_the_mean_risk_alone_on_the_public_tables(name, shared_data):
    settings = Settings(data_dir=shared_data)
    assert (
        largest_shift_from_nulling(
            load_cohort(load_definition(name, settings.datasets_dir), settings)
        )
        < 0.03
    )


def test_standard_tries_every_selector_and_core_model_and_thorough_every_model():
    standard, thorough = PRESETS["standard"](), PRESETS["thorough"]()
    assert {each.selector for each in standard} == set(SELECTORS)
    assert {each.model for each in standard} == {n for n, model in MODELS.items() if model.core}
    assert {each.model for each in thorough} == {n for n, m in MODELS.items() if m.installed}


def test_a_cluster_that_loses_a_worker_gives_the_local_model(tmp_path):
    distributed = pytest.importorskip("distributed")
    cohort = cohort_of(generate(rows=300))
    local = fitted(cohort).stored

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        command = [Path(sys.executable).with_name("dask"), "worker", cluster.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        command += [f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(command, env=os.environ) for _ in range(2)]

        class KillsOneMidway(distributed.SchedulerPlugin):
            finished = 0

            def transition(self, key, start, finish, *_, **__):
                self.finished += (start, finish) == ("processing", "memory")
                if self.finished == 8:
                    workers[0].kill()

        try:
            eventually(lambda: len(cluster.scheduler.workers) == 2)
            cluster.scheduler.add_plugin(KillsOneMidway())
            with start_workers(cluster.scheduler_address) as remote:
                spread = fitted(cohort, remote).stored
            assert [worker.poll() for worker in workers] == [-9, None]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert spread.graph == local.graph
    assert (spread.card.evidence, spread.card.stability) == (
        local.card.evidence,
        local.card.stability,
    )


def test_options_are_written_into_the_definition():
    written = load_definition("framingham", Settings().datasets_dir)
    options = TrainingOptions(always=["glucose,education"], decreasing=["sysBP"], max_features=9)
    used = options.applied_to(written)
    assert set(used.always) == {*written.always, "glucose", "education"}
    assert (written.never, used.never, used.max_features) == (("education",), (), 9)
    assert used.fields["systolic_bp"].direction == "decreasing"

    narrowed = TrainingOptions(features=["age", "bmi"])
    assert narrowed.applied_to(written).always == ("age",)
    assert "not kept this time: sex" in next(narrowed.notes_on(written))


def test_a_model_that_ignores_directions_wins_only_if_it_is_named(monkeypatch):
    cohort, free = cohort_of(generate(rows=300)), {"selector": "f-test", "model": "naive-bayes"}
    assert "cannot obey" in fitted(cohort, parts=free).stored.card.training.notes[0]
    monkeypatch.setitem(PRESETS, "quick", lambda: [Candidate(selector="lasso"), Candidate(**free)])
    roles = {row.params["model"]: row.role for row in fitted(cohort).leaderboard}
    assert roles == {"additive": "winner", "naive-bayes": "comparison only"}
