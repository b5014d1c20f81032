"""A request's waits share one limit, and its work is no wait."""

import asyncio
import time
from contextlib import nullcontext

import pytest

from schemas.errors import UnavailableError
from service.runtime.waiting import WAIT_SECONDS, RequestQueue, Waited, current_wait, within
from service.store.audit import AuditRow, AuditWriter
from service.store.audit.inserts import Inserter
from service.store.database import open_database

ROW = AuditRow("1", 0.0, "", "", "api", "care", None, "", 0, "", 0.0, b"{}", b"{}")


def with_seconds_left(seconds):
    current_wait.set(Waited(WAIT_SECONDS - seconds))


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("is_its_own", [True, False])
def test_the_wait_for_an_earlier_commit_counts(settings, monkeypatch, rows, is_its_own):
    """Each commit would fit the time that is left, but the two together do not."""
    monkeypatch.setattr(Inserter, "commit", lambda *_: time.sleep(0.6))

    async def two_in_turn(audit):
        others = asyncio.create_task(audit.store([ROW] * (0 if is_its_own else rows)))
        with_seconds_left(1)
        if is_its_own:
            others.cancel()
            assert await audit.store([ROW] * rows) is ROW
        await asyncio.sleep(0.01)
        with pytest.raises(UnavailableError, match="did not answer in time"):
            await audit.store([ROW] * rows)
        assert is_its_own or await others is ROW
        await audit.close()

    with open_database(settings) as database:
        asyncio.run(two_in_turn(AuditWriter(database)))


def test_time_spent_on_work_is_not_counted():
    async def work_and_then_wait():
        with_seconds_left(0.3)
        await asyncio.sleep(0.4)
        async with within("The database"):
            await asyncio.sleep(0.01)
        with pytest.raises(UnavailableError, match="The database did not answer in time"):
            async with within("The database"):
                await asyncio.sleep(0.4)

    asyncio.run(work_and_then_wait())


@pytest.mark.parametrize(("first_waits", "answered"), [(True, 1), (False, 3)])
def test_a_queue_passes_on_its_waits_and_not_its_work(first_waits, answered):
    async def in_turn(queue, waits):
        with_seconds_left(1)
        async with queue.turn(), within("The database") if waits else nullcontext():
            await asyncio.sleep(0.6)

    async def three_and_a_later_one():
        queue = RequestQueue()
        three = [in_turn(queue, waits) for waits in (first_waits, first_waits, True)]
        assert (await asyncio.gather(*three, return_exceptions=True)).count(None) == answered
        await in_turn(queue, waits=True)

    asyncio.run(three_and_a_later_one())
