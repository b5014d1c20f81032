"""A long log is read in pages, with the figures of a short one and no more memory."""

import time
import tracemalloc
from uuid import UUID

import numpy as np
import pytest

from benchmarks.testbed.audit import post_outcomes, predict
from benchmarks.testbed.patients import records
from benchmarks.testbed.versions import stored_model
from scoring.storage.settings import Settings
from service.models import LoadedModel
from service.monitoring import (
    ComparedVersions,
    MonitoredPeriod,
    assessment,
    early,
    monitor,
    queries,
    spool,
)
from service.monitoring import outcomes as judging
from service.monitoring.history import ANSWER, History
from service.monitoring.period import YEAR, moment
from service.store.database import open_database
from service.store.database.tables import outcomes, predictions


def monitored(database, period):
    model = LoadedModel(1, stored_model())
    return monitor(database, ComparedVersions(model, 1, lambda _: model.card), period)


@pytest.mark.parametrize("seed", range(20))
def test_a_log_gives_the_rows_that_an_array_does(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(spool, "PAGE_ROWS", int(rng.integers(3, 40)))
    rows = np.zeros(count := seed * 15, ANSWER)
    rows["id"] = [f"{row:03}" for row in range(count)]
    rows["time"] = np.sort(rng.integers(50, size=count))
    rows["patient"] = rng.integers(-(few := rng.integers(1, 200)), few, count)
    rows["version"] = rng.integers(1, 4, count)
    whole, part = History.of([rows], ANSWER), rows[(rows["time"] >= 10) & (rows["time"] < 40)]
    own, patients = whole.between(10, 40), part["patient"].tolist()
    first = [patient not in patients[:row] for row, patient in enumerate(patients)]
    latest = [patient not in patients[row + 1 :] for row, patient in enumerate(patients)]

    def counted(rows):
        changed = rows.copy()
        changed["risk"] = (rows["patient"] == rows["patient"][:, None]).sum(axis=1)
        return changed

    for found, expected in [
        (own, part),
        (own.of_versions([1, 3]), part[part["version"] != 2]),
        (own.first_of_each_patient(), part[first]),
        (own.latest_of_each_patient(), part[latest]),
        (own.changed_by_patient(counted), counted(part)),
        (History.in_order([rng.permutation(rows)], ANSWER), rows),
    ]:
        assert found.read().tolist() == expected.tolist()


def test_a_sample_is_even_in_order_and_never_lists_every_row(monkeypatch):
    monkeypatch.setattr(spool, "PAGE_ROWS", 7_000)
    columns = [("row", "i4")]
    rows = spool.Spool.of([np.arange(400_000).astype(columns)], columns)
    rows[:3].sample(1)
    tracemalloc.start()
    try:
        drawn, peak = rows.sample(30_000)["row"], tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (len(drawn), peak < 2 * len(rows)) == (30_000, True)
    assert (np.diff(drawn) > 0).all()
    assert np.bincount(drawn // 40_000) == pytest.approx([3_000] * 10, rel=0.06)
    assert drawn.tolist() == rows.sample(30_000)["row"].tolist()


def test_outcomes_are_read_in_pages_without_loss_and_oldest_first(tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "_RECORDS_AT_ONCE", 7)
    monkeypatch.setattr(spool, "PAGE_ROWS", 5)
    settings = Settings(home=tmp_path)
    today, oldest, between = (
        predict(settings, stored_model(), records(rows=30), [1] * 23, days_ago=days)[:23]
        for days in (0, 9, 4)
    )
    with open_database(settings) as database, database.connect() as connection:
        posted = queries.read_posted(connection, "framingham", MonitoredPeriod()).read()
    assert posted["id"].astype(str).tolist() == [reply["id"] for reply in oldest + between + today]


def test_reading_a_few_outcomes_does_not_visit_every_prediction(tmp_path):
    settings, steps = Settings(home=tmp_path), []
    replies = predict(settings, stored_model(), records(rows=500))
    post_outcomes(settings, replies[-3:], [(1, None)] * 3)
    with open_database(settings) as database, database.connect() as connection:
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        assert len(queries.read_posted(connection, "framingham", MonitoredPeriod())) == 3
    assert 0 < len(steps) < len(replies)


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    # Every limit is scaled down, so that a short log is past them all.
    for module, name, limit in [
        (spool, "PAGE_ROWS", 1_000),
        (spool, "_BYTES_IN_MEMORY", 1),
        (queries, "_ROWS_AT_ONCE", 500),
        (early, "MOST_PATIENTS", 1_500),
        *((module, "MOST_JUDGED", 50) for module in (assessment, judging)),
        *((assessment, name, 50) for name in ("MOST_EXAMINED", "MOST_REPLAYED", "FEW_PATIENTS")),
    ]:
        monkeypatch.setattr(module, name, limit)
    settings, peaks, start = Settings(home=tmp_path), [], time.time() - 11 * YEAR
    predict(settings, stored_model(), records(rows=1))
    with open_database(settings) as database:
        with database.begin() as connection:
            usual = connection.execute(predictions.select()).one()._asdict() | {"reply": ""}
        monitored(database, MonitoredPeriod())
        for added in (range(4_000), range(4_000, 24_000)):
            rows = [
                usual | {"id": str(UUID(int=n)), "subject": f"n{n}", "created_at": start + n / 100}
                for n in added
            ]
            with database.begin() as connection:
                connection.execute(predictions.insert(), rows)
                posted = [
                    {"prediction_id": rows[n]["id"], "outcome": n % 3 == 0}
                    for n in range(len(rows))
                ]
                connection.execute(outcomes.insert().values(created_at=time.time()), posted)
            tracemalloc.start()
            try:
                result = monitored(database, MonitoredPeriod(since=moment(start - 1)))
                assert (result.patients, result.outcomes.known) == (added.stop + 1, added.stop)
                peaks.append(tracemalloc.get_traced_memory()[1])
            finally:
                tracemalloc.stop()
    # In memory, a row alone would take 64 bytes.
    assert (peaks[1] - peaks[0]) / len(added) < 16
