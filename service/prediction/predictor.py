"""The one way from a record to an answer: check it, score it, store it. This part schedules."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias

from msgspec.json import decode

from schemas.assessment import Assessment
from schemas.errors import RefusedError
from schemas.replies import Prediction
from service.models import Loaded, LoadedModel, LoadedPathway
from service.prediction.checking import CheckedRecord, audit_rows, check
from service.runtime.batching import MicroBatcher, let_others_run
from service.runtime.callers import Caller
from service.runtime.pools import Pool
from service.runtime.waiting import RequestQueue
from service.store.audit import AuditRow, AuditWriter, Origin
from service.store.audit.receipts import Claim, Receipt
from service.store.audit.writer import Entry, Stored

# A batch lets other requests run after this long, or after this many records.
TURN_SECONDS = 0.003
TURN_RECORDS = 200
# The caller's next batch is scored during a short commit. It would draw out a long one, for which
# every other request waits.
SHORT_COMMIT_ROWS = 2_000
EXPLAINING_THREADS = 2
# A caller has one of those threads for about this long at a time.
EXPLAINING_TURN_SECONDS = 0.05

# The model, whether to explain, the record, and its request's Idempotency-Key.
_Asked: TypeAlias = tuple[Loaded, bool, CheckedRecord, Claim | None]


class Predictor:
    """Answers are exactly as the audit log holds them."""

    def __init__(self, audit: AuditWriter) -> None:
        self._audit = audit
        new_group = partial(MicroBatcher, self._answer_together, gathers=True, then=audit.groups)
        self._singles: MicroBatcher[_Asked, Stored] = new_group()
        # Slow requests are grouped by caller, so that one caller's do not delay another's.
        self._slow_singles: dict[Caller, MicroBatcher[_Asked, Stored]] = defaultdict(new_group)
        self._explainers = Pool("The model", EXPLAINING_THREADS, None)
        # A caller's batches are scored one at a time.
        self._batches: dict[Caller, RequestQueue] = defaultdict(RequestQueue)

    async def predict(self, model: LoadedModel, record: object, origin: Origin) -> Prediction:
        """Raises `RefusedError` for a bad record, and `UnavailableError` if it cannot be stored."""
        return decode(await self._reply(model, record, origin), type=Prediction)

    async def assess(
        self, pathway: LoadedPathway, record: object, origin: Origin, doubts: Sequence[str] = ()
    ) -> Assessment:
        """As `predict`. Its equation's prediction is stored too, in the same commit."""
        return decode(await self._reply(pathway, record, origin, doubts), type=Assessment)

    def answer(
        self,
        model: Loaded,
        record: object,
        origin: Origin,
        explain: bool,
        claim: Claim | None = None,
        doubts: Sequence[str] = (),
    ) -> asyncio.Future[Stored]:
        """Stores the answer. Gives its row, or the earlier receipt that has the claim's key."""
        is_quick = model.is_quick(explain=explain)
        group = self._singles if is_quick else self._slow_singles[origin.caller]
        return group.submit((model, explain, check(model, record, origin, doubts), claim))

    async def predict_batch(
        self,
        model: Loaded,
        records: Iterable[object],
        origin: Origin,
        explain: bool = True,
        refuse: Callable[[RefusedError], Any] = lambda refusal: refusal,
    ) -> list[Any]:
        """Each record's answer, or `refuse` of its refusal. All the answers are stored, or none."""
        results: list[Any] = []
        rows: list[AuditRow] = []
        async with AsyncExitStack() as held:
            await held.enter_async_context(self._batches[origin.caller].turn())
            for turn in _turns(model, iter(records), origin, refuse):
                checked = [each for each in turn if isinstance(each, CheckedRecord)]
                answered = await self._score(model, checked, explain) if checked else []
                replies = (own[0].reply for own in answered)
                results += [
                    next(replies) if isinstance(each, CheckedRecord) else each for each in turn
                ]
                rows += chain.from_iterable(answered)
                await let_others_run()
            if len(rows) <= SHORT_COMMIT_ROWS:
                await held.aclose()
            if origin.unstored is not None:
                origin.unstored.extend(rows)
            elif rows:
                await self._audit.store(rows)
        return results

    async def _reply(
        self, model: Loaded, record: object, origin: Origin, doubts: Sequence[str] = ()
    ) -> bytes:
        if origin.unstored is None:
            return (await self.answer(model, record, origin, explain=True, doubts=doubts)).reply
        [rows] = await self._score(model, [check(model, record, origin, doubts)], explain=True)
        origin.unstored.extend(rows)
        return rows[0].reply

    async def _answer_together(self, asked: list[_Asked]) -> list[Entry]:
        """Concurrent requests share one pass through each graph."""
        groups: dict[tuple[Loaded, bool], list[CheckedRecord]] = defaultdict(list)
        for model, explain, checked, _ in asked:
            groups[model, explain].append(checked)
        answers = {key: iter(await self._score(key[0], own, key[1])) for key, own in groups.items()}
        rows = [next(answers[model, explain]) for model, explain, _, _ in asked]
        return [
            (own, Receipt(*claim, own[0].created_at, own[0].reply) if claim else None)
            for own, (_, _, _, claim) in zip(rows, asked, strict=True)
        ]

    async def _score(
        self, model: Loaded, checked: list[CheckedRecord], explain: bool
    ) -> list[list[AuditRow]]:
        records = [each.record for each in checked]
        score = partial(model.answer, explain=explain)
        if model.is_quick(explain=explain):
            return audit_rows(model, checked, score(records))
        answers: list[Any] = []
        size, caller = 1, checked[0].origin.caller
        while part := records[len(answers) : len(answers) + size]:
            started = time.perf_counter()
            answers += await self._explainers.run(score, part, turn_of=caller)
            size = math.ceil(size * EXPLAINING_TURN_SECONDS / (time.perf_counter() - started))
        return audit_rows(model, checked, answers)


def _turns(
    model: Loaded,
    records: Iterator[object],
    origin: Origin,
    refuse: Callable[[RefusedError], Any],
) -> Iterator[list[Any]]:
    """Checked records and refusals, by turn. A refusal can take a hundred times as long to find."""
    while True:
        turn: list[Any] = []
        deadline = time.monotonic() + TURN_SECONDS
        for record in islice(records, TURN_RECORDS):
            try:
                turn.append(check(model, record, origin))
            except RefusedError as refusal:
                turn.append(refuse(refusal))
            if time.monotonic() > deadline:
                break
        if not turn:
            return
        yield turn
