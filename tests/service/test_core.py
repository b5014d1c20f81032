import asyncio
import gc
import weakref

from service.core import Service
from service.settings import ServiceSettings


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_reports_cycles_are_freed_without_a_search_of_every_object(settings):
    async def report():
        service = Service(ServiceSettings())
        gc.collect()
        before = gc.get_stats()[-1]["collections"]
        left = await service.report(lambda _: weakref.ref(Cycle()))
        assert (left(), gc.get_stats()[-1]["collections"]) == (None, before)
        service.database.dispose()

    asyncio.run(report())
